# What the folders of tests share.
enable_testing()

# Stands for a test that cannot be built here, so that CTest lists it as skipped.
function(add_skipped_test name needs)
    add_test(NAME ${name} COMMAND sh -c [[echo "skipped: needs $0"; exit 77]] ${needs})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# The tests that may be skipped for want of what set-up does not provide, or because an option turns
# their subject off. `make test` fails if any other is: see scripts/check_skips.sh.
set(may_skip _gpu$ _nvrtc$ _torch$ _cupy$ _open3d$)
if(NOT EXISTS ${SHEAF_DATA}/manifest.json)
    list(APPEND may_skip ^real_clouds_ ^peers_ ^cli_laz$)
endif()
set(options SHEAF_MPI SHEAF_STANDIN_CONFORMANCE SHEAF_ZIP SHEAF_PNG)
set(patterns mpi_ _standin$ ^cli_npz$ ^cli_plots$)
foreach(option pattern IN ZIP_LISTS options patterns)
    if(DEFINED ${option} AND NOT ${option})
        list(APPEND may_skip ${pattern})
    endif()
endforeach()
list(JOIN may_skip "\n" may_skip)
file(WRITE ${PROJECT_BINARY_DIR}/may_skip.txt "${may_skip}\n")

# add_python_test(name script arguments...)
function(add_python_test name script)
    if(Python_EXECUTABLE)
        add_test(NAME ${name}
                 COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    else()
        add_skipped_test(${name} Python)
    endif()
endfunction()

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
    add_library(test_fixture STATIC tests/io/fixture.c)
    target_include_directories(test_fixture SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
    target_link_libraries(test_fixture PUBLIC sheaf::io ${CMOCKA_LIBRARY} m)
endif()

# add_cmocka_test(name source libraries...)
function(add_cmocka_test name source)
    if(TARGET test_fixture)
        add_executable(test_${name} ${source})
        target_link_libraries(test_${name} PRIVATE test_fixture ${ARGN})
        add_test(NAME ${name} COMMAND test_${name})
    else()
        add_skipped_test(${name} cmocka)
    endif()
endfunction()
