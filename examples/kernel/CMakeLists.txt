# Six questions about kernels, a program each. Every source is compiled as C11 for CPU
# threads and, where there is a toolkit, as CUDA. The target demo_kernel runs them all.
set(questions per_block unknown_count stretches count_matches shared_value)
set(SHEAF_KERNEL_QUESTIONS ${questions} CACHE INTERNAL "For the builds against the stand-in")
set(commands)
foreach(name ${questions} range_search)
    set(program example_${name})
    set(as_c ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
    file(CONFIGURE OUTPUT ${as_c} CONTENT
         "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu\" // NOLINT\n")
    add_library(${program}_cpu OBJECT ${as_c})
    target_link_libraries(${program}_cpu PUBLIC sheaf_kernel Threads::Threads m)

    add_executable(${program} support/main.c)
    target_link_libraries(${program} PRIVATE ${program}_cpu)
    list(APPEND commands COMMAND ${program})
    if(NOT SHEAF_SANITIZE MATCHES thread) # Most examples race on purpose.
        add_test(NAME ${program}_cpu COMMAND ${program} --cpu)
    endif()

    if(SHEAF_WITH_CUDA)
        target_sources(${program} PRIVATE ${name}.cu)
        target_compile_definitions(${program} PRIVATE EXAMPLE_HAS_GPU_FORM)
        add_test(NAME ${program}_gpu COMMAND ${program} --gpu)
        set_tests_properties(${program}_gpu PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu)
    endif()
endforeach()
target_link_libraries(example_range_search PRIVATE sheaf_static)
add_custom_target(demo_kernel ${commands} COMMENT "Running the examples" USES_TERMINAL)
set(run_kernel_examples ${commands} PARENT_SCOPE)

if(SHEAF_WITH_CUDA)
    add_executable(example_append append.cu)
    target_link_libraries(example_append PRIVATE sheaf_kernel)
    add_test(NAME example_append_gpu COMMAND example_append)
    set_tests_properties(example_append_gpu PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu)
endif()
