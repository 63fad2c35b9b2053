if(NOT TARGET sheaf_mpi OR NOT MPIEXEC_EXECUTABLE)
    add_skipped_test(bench_mpi_verifies MPI)
    return()
endif()

add_executable(bench_mpi main.c)
target_link_libraries(bench_mpi PRIVATE bench_common sheaf_mpi_static)

# Only the verification counts here.
add_mpi_test(bench_mpi_verifies 3 bench_mpi --points 10000 --runs 1)
