# A user's project that never enables C.
cmake_minimum_required(VERSION 3.25)
project(cxx_only LANGUAGES CXX)

find_package(sheaf 0.1 REQUIRED COMPONENTS mpi)
foreach(library mpi mpi_static)
    add_executable(${library}_user ../user/from_cxx.cpp)
    target_link_libraries(${library}_user PRIVATE sheaf::${library})
endforeach()
