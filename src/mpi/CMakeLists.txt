# libsheaf_mpi searches through the public API. From inside it takes only helpers that need
# no context, and the formulas of a periodic cell, with which it must agree to the last bit.
sheaf_add_library(sheaf_mpi ${mpi_sources} ../tree/periodic/lattice.c ../core/cgroup.c ../core/host_memory.c)
target_link_libraries(sheaf_mpi_objects PRIVATE MPI::MPI_C)
# A project that enables only C++ cannot find MPI for C.
set(mpi $<BUILD_INTERFACE:MPI::MPI_C>
        $<INSTALL_INTERFACE:MPI::MPI_$<IF:$<TARGET_EXISTS:MPI::MPI_C>,C,CXX>>)
target_link_libraries(sheaf_mpi PUBLIC sheaf ${mpi})
target_link_libraries(sheaf_mpi_static PUBLIC sheaf_static ${mpi})
# In C++, mpi.h brings in bindings with a library of their own. A project that has found that links
# it, and any other does without them.
foreach(library sheaf_mpi sheaf_mpi_static)
    target_link_libraries(${library} INTERFACE $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)
    target_compile_definitions(${library} INTERFACE
        "$<$<NOT:$<TARGET_EXISTS:MPI::MPI_CXX>>:OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX>")
endforeach()
