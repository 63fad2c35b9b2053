# What the folders of tests share.
enable_testing()

# Stands for a test that cannot be built here, so that CTest lists it as skipped.
function(add_skipped_test name needs)
    add_test(NAME ${name} COMMAND sh -c [[echo "skipped: needs $0"; exit 77]] ${needs})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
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
