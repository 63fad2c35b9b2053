# Three uses of sheaf/collect.h. Each takes the GPU if there is one, checks itself against a plain
# loop, and links statically so that it can be copied to another machine.
foreach(source find_pattern.c interval_join.c graph_step.cu)
    cmake_path(GET source STEM name)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE sheaf_static)
    add_test(NAME example_${name} COMMAND example_${name})
endforeach()

# In C++, options start as {sizeof options}, which leaves the other fields zero on purpose.
if(SHEAF_WITH_CUDA)
    target_compile_options(example_graph_step PRIVATE -Xcompiler=-Wno-missing-field-initializers)
else()
    target_compile_options(example_graph_step PRIVATE -Wno-missing-field-initializers)
    set_source_files_properties(graph_step.cu PROPERTIES LANGUAGE C)
endif()
