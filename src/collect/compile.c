/* The public call that compiles a producer, and its cache. */
#include "collect/compile.h"

#include "core/options.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct entry {
    struct entry *next;
    sheaf_compiled compiled;
    char *key; /* All that the result depends on. */
    size_t key_bytes;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *cache;

static bool write_key(const sheaf_context *ctx, const sheaf_source *source, entry *to) {
    FILE *key = open_memstream(&to->key, &to->key_bytes);
    if (!key)
        return false;
    (void)fprintf(key, "%d %s%c%s%c%s", ctx->gpu ? ctx->gpu->architecture : 0, source->name, 0,
                  source->file, 0, source->text);
    for (int i = 0; i < source->flag_count; i++)
        (void)fprintf(key, "%c%s", 0, source->flags[i]);
    bool written = !ferror(key);
    return fclose(key) == 0 && written && to->key;
}

static sheaf_status find_or_compile(sheaf_context *ctx, const sheaf_source *source,
                                    const sheaf_producer **producer) {
    entry *made = calloc(1, sizeof *made), *found = cache;
    sheaf_status status = SHEAF_OK;
    if (!made || !write_key(ctx, source, made))
        status = SHEAF_FAIL(&ctx->error, SHEAF_ERROR_MEMORY,
                            "out of host memory: a copy of the source needs %zu bytes",
                            strlen(source->text));
    while (status == SHEAF_OK && found &&
           (found->key_bytes != made->key_bytes ||
            memcmp(found->key, made->key, made->key_bytes) != 0))
        found = found->next;
    if (status == SHEAF_OK && !found)
        status = sheaf_nvrtc_compile(ctx, source, &made->compiled);
    if (status == SHEAF_OK && !found) {
        made->next = cache;
        found = cache = made;
    } else if (made) {
        free(made->key);
        free(made);
    }
    if (status == SHEAF_OK)
        *producer = &found->compiled.producer;
    return status;
}

static sheaf_status compile(sheaf_context *ctx, const char *text, const char *name,
                            const sheaf_compile_options *options, const sheaf_producer **producer) {
    sheaf_compile_options given;
    SHEAF_TRY(
        sheaf_options_read(&given, sizeof given, options, "sheaf_compile_options", &ctx->error));
    if (!text || !name || !producer)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "%s is NULL",
                          !text   ? "source"
                          : !name ? "name"
                                  : "producer");
    sheaf_source source = {text, name, given.file ? given.file : "producer.c", given.flags, 0};
    while (source.flags && source.flags[source.flag_count])
        source.flag_count++;
    pthread_mutex_lock(&lock);
    sheaf_status status = find_or_compile(ctx, &source, producer);
    pthread_mutex_unlock(&lock);
    return status;
}

sheaf_status sheaf_producer_compile(sheaf_context *ctx, const char *source, const char *name,
                                    const sheaf_compile_options *options,
                                    const sheaf_producer **producer) {
    if (producer)
        *producer = NULL;
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, compile(ctx, source, name, options, producer));
}
