# What a producer compiles to. Its behaviour is tested in tests/conformance.
if(SHEAF_WITH_CUDA)
    set(nvcc ${CMAKE_CUDA_COMPILER})
endif()
add_test(NAME collect_ptx
         COMMAND ${CMAKE_COMMAND} -DNVCC=${nvcc} -DROOT=${PROJECT_SOURCE_DIR} -P
                 ${CMAKE_CURRENT_SOURCE_DIR}/no_atomics.cmake)
set_tests_properties(collect_ptx PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
