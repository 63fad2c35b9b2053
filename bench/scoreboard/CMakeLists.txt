# The scoreboard's C interface and its compiled peers, which the Python program loads.
add_library(scoreboard_c MODULE c/run.c c/calls.c c/graph.c c/density.cu)
target_link_libraries(scoreboard_c PRIVATE bench_common sheaf_io_static)
# The Python package brings its own copies of sheaf and of the CUDA runtime into the process.
target_link_options(scoreboard_c PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
if(SHEAF_WITH_CUDA)
    target_sources(scoreboard_c PRIVATE c/cell_list.cu c/farthest.cu c/own_counts.cu)
else()
    set_source_files_properties(c/density.cu PROPERTIES LANGUAGE C)
endif()

if(CMAKE_CXX_COMPILER)
    find_package(nanoflann 1.5 CONFIG QUIET HINTS ${PROJECT_SOURCE_DIR}/.deps/nanoflann)
endif()
if(nanoflann_FOUND)
    target_sources(scoreboard_c PRIVATE c/nanoflann.cpp)
    target_compile_definitions(scoreboard_c PRIVATE WITH_NANOFLANN)
    target_link_libraries(scoreboard_c PRIVATE nanoflann::nanoflann)
else()
    message(STATUS "No nanoflann 1.5 or later: leaving it out of the scoreboard")
endif()

add_custom_target(scoreboard DEPENDS scoreboard_c sheaf_cli $<TARGET_NAME_IF_EXISTS:sheaf_python>)

# Only the checks of the answers count here, and that those checks can fail.
if(TARGET sheaf_python)
    add_test(NAME python_scoreboard WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND ${Python_EXECUTABLE} -B -m bench.scoreboard --build ${PROJECT_BINARY_DIR}
                     --data ${SHEAF_DATA} --device cpu --most 2000 --seconds 0 --seed 1
                     --complete)
    add_test(NAME python_scoreboard_checks WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND ${Python_EXECUTABLE} -B -m pytest -q tests/scoreboard)
else()
    add_skipped_test(python_scoreboard "the Python package")
endif()
