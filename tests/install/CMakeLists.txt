# The libraries as other projects get them.
list(JOIN MPI_C_INCLUDE_DIRS " " mpi_folders)
set(tools CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE=${CMAKE_COMMAND}
          MPICC=${MPI_C_COMPILER} "MPI_INCLUDE=${mpi_folders}")
foreach(way headers package pkg_config subdirectory)
    add_test(NAME install_${way}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_BINARY_DIR} ${way})
    # Each install rewrites the build folder's list of installed files.
    set_tests_properties(install_${way} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${tools}"
                                                   RESOURCE_LOCK install)
endforeach()

# unit_exports ties the declared functions to the exported symbols.
find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND AND TARGET sheaf_mpi)
    list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_flags)
    set(abi Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/abi.py)
    add_test(NAME install_abi COMMAND ${abi} check ${PROJECT_SOURCE_DIR}/include ${mpi_flags})
    set_tests_properties(install_abi PROPERTIES SKIP_RETURN_CODE 77)
    add_custom_target(record_abi COMMAND ${abi} record ${PROJECT_SOURCE_DIR}/include ${mpi_flags})
else()
    add_skipped_test(install_abi "Python and MPI")
endif()
