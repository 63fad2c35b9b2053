# libsheaf_mpi and sheaf-mpi, under Open MPI's launcher on this machine alone.
if(NOT TARGET sheaf_mpi OR NOT MPIEXEC_EXECUTABLE)
    foreach(name answers faults sizes gpu standin cli)
        add_skipped_test(mpi_${name} MPI)
    endforeach()
    return()
endif()

# A waiting rank yields its core, and would not get it back for a while from a busy test beside it.
function(limit_mpi_test name)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 PROCESSORS 2)
endfunction()

# add_mpi_test(name ranks program arguments...)
function(add_mpi_test name ranks program)
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/launch.sh ${MPIEXEC_EXECUTABLE}
                                  ${ranks} $<TARGET_FILE:${program}> ${ARGN})
    limit_mpi_test(${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(test_mpi_objects OBJECT ${sources} ../support/host.c)
target_link_libraries(test_mpi_objects PUBLIC sheaf_internal MPI::MPI_C)
target_link_options(test_mpi_objects INTERFACE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free)

add_executable(test_mpi)
target_link_libraries(test_mpi PRIVATE test_mpi_objects sheaf_mpi_static)
foreach(suite answers faults sizes)
    add_mpi_test(mpi_${suite} 5 test_mpi ${suite})
endforeach()
add_mpi_test(mpi_gpu 2 test_mpi gpu)

if(TARGET sheaf_on_standin AND SHEAF_STANDIN_CONFORMANCE)
    add_executable(test_mpi_standin $<TARGET_OBJECTS:sheaf_mpi_objects>)
    target_link_libraries(test_mpi_standin PRIVATE test_mpi_objects sheaf_on_standin)
    add_mpi_test(mpi_standin 2 test_mpi_standin gpu)
else()
    add_skipped_test(mpi_standin "the library's build for the CUDA stand-in")
endif()

add_python_test(mpi_cli test_cli.py $<TARGET_FILE:sheaf_cli> $<TARGET_FILE:sheaf_mpi_cli>
                $<TARGET_FILE:example_mpi_radius> ${MPIEXEC_EXECUTABLE})
limit_mpi_test(mpi_cli)
