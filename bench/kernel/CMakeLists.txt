# Kernels written with sheaf/kernel.h beside the naive atomic, cooperative groups and CUB.
add_library(bench_no_cuda OBJECT EXCLUDE_FROM_ALL no_cuda.c) # Always known to clang-tidy.
if(SHEAF_WITH_CUDA)
    # Compiled as one source, because most of the time goes into reading CUB's headers.
    set(together ${CMAKE_CURRENT_BINARY_DIR}/together.cu)
    file(CONFIGURE OUTPUT ${together} CONTENT [[
#include "main.cu"
#include "histogram.cu"
#include "reduce.cu"
#include "select.cu"
]])
    add_executable(bench_kernel ${together})
    target_include_directories(bench_kernel PRIVATE .)
    target_link_libraries(bench_kernel PRIVATE sheaf_kernel)
else()
    add_executable(bench_kernel $<TARGET_OBJECTS:bench_no_cuda>)
endif()
