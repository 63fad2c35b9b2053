# usage: cmake [-DUPDATE=ON] -P tests/install/layout.cmake
#
# Checks that SHEAF_LAYOUT is the digest of the headers that programs share with the libraries, or
# with UPDATE makes it so. Comments, spacing and the version do not count.
cmake_minimum_required(VERSION 3.25)
cmake_path(SET folder NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../include/sheaf)
file(GLOB headers ${folder}/*.h ${folder}/producer/job.h ${folder}/visitor/job.h
     ${folder}/query/lattice.h ${folder}/query/view.h)
list(REMOVE_ITEM headers ${folder}/layout.h)

set(declarations "")
foreach(header ${headers})
    file(READ ${header} text)
    string(REGEX REPLACE [[/\*[^*]*\*+([^/*][^*]*\*+)*/]] "" text "${text}")
    string(REGEX REPLACE "#define SHEAF_VERSION [^\n]*|[ \r\n\\]" "" text "${text}")
    string(APPEND declarations "${text}")
endforeach()
string(SHA256 digest "${declarations}")
string(SUBSTRING ${digest} 0 7 digest)
math(EXPR layout 0x${digest})

file(READ ${folder}/layout.h old)
string(REGEX REPLACE "(SHEAF_LAYOUT =) [0-9]+" "\\1 ${layout}" new "${old}")
if(new STREQUAL old)
    return()
elseif(UPDATE)
    file(WRITE ${folder}/layout.h "${new}")
else()
    message(FATAL_ERROR "The public headers have changed, so SHEAF_LAYOUT must become ${layout}. "
                        "Run: cmake -DUPDATE=ON -P tests/install/layout.cmake")
endif()
