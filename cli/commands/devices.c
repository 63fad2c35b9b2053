/* sheaf devices: what sheaf can run on. */
#include "commands/commands.h"
#include "report.h"

static void describe_gpu(int32_t number) {
    sheaf_context *ctx;
    sheaf_error error;
    bool usable = !sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU, .gpu = number),
                                        &ctx, &error);
    const char *text = usable ? sheaf_context_name(ctx) : error.message;
    json_open(NULL, '{');
    json_whole("number", number);
    json_truth("usable", usable);
    json_text(usable ? "name" : "reason", text);
    json_close('}');
    summary("gpu %-5d%s\n", number, text);
    sheaf_context_destroy(ctx);
}

static void describe(const job *j) {
    json_open("cpu", '{');
    json_text("name", sheaf_context_name(j->ctx));
    json_whole("threads", sheaf_context_threads(j->ctx));
    json_close('}');
    summary("cpu      %s\n", sheaf_context_name(j->ctx));

    int32_t count;
    sheaf_error error;
    if (sheaf_count_gpus(&count, &error)) {
        json_text("no_gpu", error.message);
        summary("gpu      %s\n", error.message);
    }
    json_open("gpus", '[');
    for (int32_t number = 0; number < count; number++)
        describe_gpu(number);
    json_close(']');
}

const command DEVICES_COMMAND = {
    .name = "devices",
    .known_as = "gpus hardware",
    .usage = "",
    .purpose = "Lists the CPU and the GPUs, and says why a GPU is not usable.",
    .details = "The other commands use gpu 0. CUDA_VISIBLE_DEVICES chooses which that is.",
    .examples = "  sheaf devices\n"
                "  sheaf devices --json",
    .flags = (const flag_id[]){JSON, NO_FLAG},
    .own_trees = true,
    .describe = describe};
