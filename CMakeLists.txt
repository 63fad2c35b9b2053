cmake_minimum_required(VERSION 3.25)
project(sheaf VERSION 0.2.0 LANGUAGES C)

include(cmake/toolchain.cmake)
include(cmake/embed.cmake)

add_library(sheaf_kernel INTERFACE)
add_library(sheaf::kernel ALIAS sheaf_kernel)
target_include_directories(sheaf_kernel INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

option(SHEAF_MPI "Build the distributed search, if MPI is found" ON)
if(SHEAF_MPI AND NOT SKBUILD)
    find_package(MPI 3 QUIET COMPONENTS C GLOBAL)
endif()

add_subdirectory(src)

if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(cli)
    # A sanitizer's runtime would have to be loaded before Python.
    if(NOT SHEAF_SANITIZE)
        add_subdirectory(python)
    endif()
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
    include(cmake/install.cmake)
    include(cmake/testing.cmake)
    foreach(folder examples tests tests/standin tests/kernel tests/collect tests/io tests/fuzz
                   tests/unit tests/stress tests/mpi)
        add_subdirectory(${folder})
    endforeach()
    # Times taken under a sanitizer mean nothing, and the peers would only repeat their answers.
    if(NOT SHEAF_SANITIZE)
        foreach(folder tests/peers tests/python tests/install bench)
            add_subdirectory(${folder})
        endforeach()
    endif()
endif()
