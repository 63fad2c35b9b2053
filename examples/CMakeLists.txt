add_executable(example_radius radius.c)
target_link_libraries(example_radius PRIVATE sheaf::sheaf)

add_executable(example_sph_density sph_density.c)
target_link_libraries(example_sph_density PRIVATE sheaf_static m)
add_test(NAME example_sph_density COMMAND example_sph_density)

if(TARGET sheaf::mpi)
    add_executable(example_mpi_radius mpi_radius.c)
    target_link_libraries(example_mpi_radius PRIVATE sheaf::mpi)
endif()

add_executable(scene scene.c)
target_link_libraries(scene PRIVATE m)

add_subdirectory(collect)
add_subdirectory(kernel)
add_subdirectory(search)

set(street ${PROJECT_BINARY_DIR}/street.ply)
if(SHEAF_LEFT_OUT)
    set(note COMMAND ${CMAKE_COMMAND} -E echo "${SHEAF_LEFT_OUT}")
endif()
if(SHEAF_WITH_PNG)
    set(picture --plot ${PROJECT_BINARY_DIR}/street.png)
endif()
add_custom_target(demo ${run_kernel_examples} ${note}
                  COMMAND scene ${street}
                  COMMAND sheaf_cli radius ${street} -r 0.15 --count ${picture}
                  COMMAND sheaf_cli compare ${street} -r 0.15 --plot ${PROJECT_BINARY_DIR}/times.svg
                  COMMENT "Running the demo" USES_TERMINAL VERBATIM)
