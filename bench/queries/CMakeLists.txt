# Every query and answer, each checked whole against a cell list of the benchmark's own.
add_executable(bench_queries main.c lines.c runner.c grid.c judge_rows.c judge_answer.c density.cu)
target_link_libraries(bench_queries PRIVATE bench_search)
if(NOT SHEAF_WITH_CUDA)
    set_source_files_properties(density.cu PROPERTIES LANGUAGE C)
endif()

# Only the verification counts here: the program fails if any answer is wrong.
add_test(NAME bench_queries_verifies COMMAND bench_queries --shrink 1000 --runs 1)
