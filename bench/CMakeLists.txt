# What the benchmarks share. They link statically, so that they can be copied to another machine.
add_library(bench_support STATIC measure.c ../tests/support/device.c ../tests/support/host.c)
target_link_libraries(bench_support PUBLIC sheaf_static Threads::Threads m)
if(SHEAF_WITH_CUDA)
    target_compile_definitions(bench_support PUBLIC SHEAF_WITH_CUDA=1)
    target_link_libraries(bench_support PUBLIC CUDA::cudart_static)
endif()

# What the benchmarks of searches share: clouds, timing and the CPU's peer.
add_library(bench_search STATIC clouds.c timing.c)
target_link_libraries(bench_search PUBLIC sheaf_io_static bench_support)
cmake_path(NORMAL_PATH SHEAF_DATA OUTPUT_VARIABLE data)
target_compile_definitions(bench_search PUBLIC SHEAF_DATA="${data}")

if(CMAKE_CXX_COMPILER)
    find_package(nanoflann 1.5 CONFIG QUIET HINTS ${PROJECT_SOURCE_DIR}/.deps/nanoflann)
endif()
if(nanoflann_FOUND)
    target_sources(bench_search PRIVATE with_nanoflann.cpp)
    target_compile_definitions(bench_search PUBLIC NANOFLANN_VERSION_TEXT="${nanoflann_VERSION}")
    target_link_libraries(bench_search PRIVATE nanoflann::nanoflann)
else()
    message(STATUS "No nanoflann 1.5 or later: leaving it out of the benchmarks")
endif()

add_library(bench_contenders STATIC verify.c with_graph.c with_sheaf.c)
target_link_libraries(bench_contenders PUBLIC bench_search)
if(SHEAF_WITH_CUDA)
    target_sources(bench_contenders PRIVATE checksum.cu with_cell_list.cu)
endif()

add_executable(bench_radius radius.c)
target_link_libraries(bench_radius PRIVATE bench_contenders)
add_executable(bench_requests requests.c)
target_link_libraries(bench_requests PRIVATE bench_contenders)
# From an archive of the command's parts, the linker takes just those that draw charts.
add_library(bench_charts STATIC $<TARGET_OBJECTS:sheaf_commands>)
add_executable(bench_sweep sweep.c sweep_report.c)
target_link_libraries(bench_sweep PRIVATE bench_charts bench_contenders)

# Only the verification counts here: the program fails if any contender's answer is wrong.
add_test(NAME bench_radius_verifies COMMAND bench_radius --clouds all --points 20000 --runs 1)
add_test(NAME bench_radius_verifies_strategies
         COMMAND bench_radius --clouds skewed --points 20000 --runs 1 --strategy all
                 --default-builder)
add_test(NAME bench_requests_verifies COMMAND bench_requests cpu --points 20000 --runs 1)
add_test(NAME bench_sweep_verifies COMMAND bench_sweep cpu --points 1e4 --results 2e5 --runs 1)

add_executable(bench_read read.c)
target_link_libraries(bench_read PRIVATE sheaf_io_static bench_support)
