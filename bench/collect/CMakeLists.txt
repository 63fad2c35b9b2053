# The strategies of sheaf_collect and the array operations, beside their peers.
add_executable(bench_collect main.c trial.c strategies.c arrays.c with_threads.c
                             producers.cu truth.cu)
target_link_libraries(bench_collect PRIVATE bench_common)
if(SHEAF_WITH_CUDA)
    # CUB takes half a minute for each architecture, so it gets only the last.
    list(GET CMAKE_CUDA_ARCHITECTURES -1 architecture)
    add_library(bench_cub OBJECT with_cub.cu)
    set_target_properties(bench_cub PROPERTIES CUDA_ARCHITECTURES ${architecture})
    target_link_libraries(bench_cub PRIVATE bench_common)
    set(SHEAF_CCCL "" CACHE PATH "The folder that holds cub/, to time a CUB that is not the toolkit's")
    target_include_directories(bench_cub BEFORE PRIVATE ${SHEAF_CCCL})
    target_link_libraries(bench_collect PRIVATE bench_cub)
else()
    set_source_files_properties(producers.cu truth.cu PROPERTIES LANGUAGE C)
endif()

# Only the verification counts here: the program fails if any answer is wrong.
add_test(NAME bench_collect_verifies COMMAND bench_collect --device cpu --size 15 --runs 1)
