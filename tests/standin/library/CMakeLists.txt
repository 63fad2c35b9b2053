# The library's GPU code built against the stand-in, under the conformance program and the command.
add_library(sheaf_on_standin STATIC EXCLUDE_FROM_ALL ${SHEAF_HOST_SOURCES} c_api.cpp)
sheaf_standin_sources(sheaf_on_standin ${SHEAF_GPU_SOURCES})
target_include_directories(sheaf_on_standin PUBLIC include ../include)
target_compile_definitions(sheaf_on_standin PUBLIC SHEAF_BUILT_WITH_CUDA=1 SHEAF_WITH_CUDA=1
                                                   ON_STANDIN=1)
target_link_libraries(sheaf_on_standin PRIVATE sheaf_loops sheaf_internal)

add_executable(conformance_standin)
sheaf_standin_sources(conformance_standin ../../conformance/producers.cu
                      ../../conformance/visitors.cu ../../conformance/seekers.cu)
target_link_libraries(conformance_standin PRIVATE conformance_objects sheaf_on_standin
                                                  sheaf_internal)

option(SHEAF_STANDIN_CONFORMANCE "Test the library's GPU code on the stand-in" ON)
if(SHEAF_STANDIN_CONFORMANCE)
    add_test(NAME conformance_standin COMMAND conformance_standin --device gpu --scale small)
    set_tests_properties(conformance_standin PROPERTIES COST 2)
    add_cmocka_test(standin_devices test_devices.cpp sheaf_on_standin sheaf_standin)
    add_executable(sheaf_cli_standin ${PROJECT_SOURCE_DIR}/cli/main.c
                                     ${PROJECT_SOURCE_DIR}/cli/sheaf.c)
    target_link_libraries(sheaf_cli_standin PRIVATE sheaf_commands sheaf_codecs sheaf_on_standin)
else() # The target stays, so that clang-tidy has flags for its sources.
    set_target_properties(conformance_standin PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
