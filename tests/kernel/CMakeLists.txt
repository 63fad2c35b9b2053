# Tests of sheaf/kernel.h. The same .cu files run on the host stand-in and on a GPU.

# Joins sources into one, which halves the time to compile them: they all read the same headers.
function(join_sources variable)
    list(TRANSFORM ARGN REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n")
    string(JOIN "" text ${ARGN})
    set(${variable} ${CMAKE_CURRENT_BINARY_DIR}/${variable}.cu)
    file(CONFIGURE OUTPUT ${${variable}} CONTENT "${text}")
    return(PROPAGATE ${variable})
endfunction()

join_sources(all_tests harness.cu append_test.cu atomic_test.cu bag_test.cu block_test.cu
             grid_test.cu histogram_test.cu)

function(add_kernel_test name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE sheaf_kernel Threads::Threads m)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_kernel_test(kernel_cpu cpu_test.c)

if(TARGET sheaf_standin)
    add_kernel_test(kernel_standin)
    target_compile_options(kernel_standin PRIVATE -Og) # They take longer to optimise than to run.
    if(SHEAF_SANITIZE)
        sheaf_standin_sources(kernel_standin ${all_tests})
    else()
        sheaf_standin_sources(kernel_standin PREEMPT ${all_tests})

        # Before sm_80, reductions and histograms take other paths.
        add_kernel_test(kernel_standin_sm75)
        join_sources(sm75_tests harness.cu block_test.cu histogram_test.cu)
        sheaf_standin_sources(kernel_standin_sm75 ${sm75_tests})
        target_compile_definitions(kernel_standin_sm75 PRIVATE SHEAF_STANDIN=750)
        target_compile_options(kernel_standin_sm75 PRIVATE -Og)
    endif()

    add_kernel_test(standin_catches_bugs)
    sheaf_standin_sources(standin_catches_bugs PREEMPT harness.cu standin_test.cu)
endif()

if(SHEAF_WITH_CUDA)
    add_kernel_test(kernel_gpu ${all_tests})
    target_compile_options(kernel_gpu PRIVATE --extended-lambda)
    set_tests_properties(kernel_gpu PROPERTIES LABELS gpu)

    if(TARGET CUDA::nvrtc)
        add_kernel_test(kernel_nvrtc nvrtc_test.c)
        target_link_libraries(kernel_nvrtc PRIVATE CUDA::nvrtc CUDA::cudart_static)
        add_test(NAME kernel_nvrtc_gpu COMMAND kernel_nvrtc --run)
        set_tests_properties(kernel_nvrtc_gpu PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu)
        set_tests_properties(kernel_nvrtc kernel_nvrtc_gpu PROPERTIES WORKING_DIRECTORY
                             ${PROJECT_SOURCE_DIR})
    else()
        add_skipped_test(kernel_nvrtc NVRTC)
    endif()
else()
    add_skipped_test(kernel_gpu "the CUDA toolkit")
    add_skipped_test(kernel_nvrtc "the CUDA toolkit")
endif()

# The examples' CUDA forms, which would otherwise run only on a GPU.
if(TARGET sheaf_standin AND NOT SHEAF_SANITIZE)
    set(examples ${PROJECT_SOURCE_DIR}/examples/kernel)
    foreach(name ${SHEAF_KERNEL_QUESTIONS})
        add_kernel_test(example_${name}_standin ${examples}/support/main.c)
        sheaf_standin_sources(example_${name}_standin PREEMPT ${examples}/${name}.cu)
        target_link_libraries(example_${name}_standin PRIVATE example_${name}_cpu)
        target_compile_definitions(example_${name}_standin PRIVATE EXAMPLE_HAS_GPU_FORM ITEMS=20000)
    endforeach()
endif()
