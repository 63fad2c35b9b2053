# The libraries as other projects get them.
list(JOIN MPI_C_INCLUDE_DIRS " " mpi_folders)
set(tools CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE=${CMAKE_COMMAND}
          NVCC=$<$<BOOL:${SHEAF_WITH_CUDA}>:${CMAKE_CUDA_COMPILER}>
          MPICC=${MPI_C_COMPILER} "MPI_INCLUDE=${mpi_folders}")
foreach(way headers package pkg_config subdirectory guide)
    add_test(NAME install_${way}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_BINARY_DIR} ${way})
    # Each install rewrites the build folder's list of installed files.
    set_tests_properties(install_${way} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${tools}"
                                                   RESOURCE_LOCK install)
endforeach()

add_test(NAME install_layout COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/layout.cmake)
add_test(NAME install_architectures
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/architectures.sh ${CMAKE_COMMAND})
add_python_test(manual manual.py)
