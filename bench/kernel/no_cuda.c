#include <stdio.h>

int main(void) {
    puts("bench_kernel: skipped, because this build has no CUDA");
    return 0;
}
