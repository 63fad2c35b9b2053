# A user's project, which enables only C unless WITH_CXX is set. It takes sheaf from SHEAF_SOURCE,
# or finds it installed.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C)

if(SHEAF_SOURCE)
    add_subdirectory(${SHEAF_SOURCE} sheaf EXCLUDE_FROM_ALL)
else()
    find_package(sheaf 0.1 REQUIRED COMPONENTS io kernel)
endif()

add_executable(shared count.c)
target_link_libraries(shared PRIVATE sheaf::sheaf sheaf::io sheaf::kernel)
add_executable(static count.c)
target_link_libraries(static PRIVATE sheaf::static sheaf::io_static)
if(MPI_EXAMPLE)
    add_executable(ranks ${MPI_EXAMPLE})
    target_link_libraries(ranks PRIVATE sheaf::mpi)
endif()
if(WITH_CXX)
    enable_language(CXX)
    add_executable(from_cxx from_cxx.cpp)
    target_link_libraries(from_cxx PRIVATE sheaf::mpi)
endif()
