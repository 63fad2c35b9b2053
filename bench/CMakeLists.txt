# The benchmarks use sheaf's public headers only, and link it statically, so that they can be copied
# to another machine. They share the tests' helpers for threads, random numbers and device memory.
add_library(bench_common STATIC common/clouds.c common/measure.c ../tests/support/device.c
                                ../tests/support/host.c)
target_include_directories(bench_common PUBLIC . ../tests)
target_link_libraries(bench_common PUBLIC sheaf_static Threads::Threads m)
if(SHEAF_WITH_CUDA)
    target_compile_definitions(bench_common PUBLIC SHEAF_WITH_CUDA=1)
    target_link_libraries(bench_common PUBLIC CUDA::cudart_static)
endif()

foreach(folder scoreboard collect kernel mpi)
    add_subdirectory(${folder})
endforeach()
