/* Runs an example on the GPU if there is one, and otherwise on CPU threads. */
#include "entry.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    const int cpu_only = argc == 2 && strcmp(argv[1], "--cpu") == 0;
    const int gpu_only = argc == 2 && strcmp(argv[1], "--gpu") == 0;
    if (argc > 1 && !cpu_only && !gpu_only) {
        fprintf(stderr, "usage: %s [--cpu | --gpu]\n", argv[0]);
        return 2;
    }
#ifdef EXAMPLE_HAS_GPU_FORM
    const int status = cpu_only ? EXAMPLE_NO_GPU : example_on_gpu();
    if (status != EXAMPLE_NO_GPU)
        return status;
#endif
    if (!gpu_only)
        return example_on_cpu();
    puts("Skipped: there is no GPU, or this build has no CUDA");
    return EXAMPLE_NO_GPU;
}
