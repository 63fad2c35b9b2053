# The command's answers beside other libraries', which scripts/setup.sh installs into .deps/.
find_program(python python3 HINTS ${PROJECT_SOURCE_DIR}/.deps/venv/bin NO_CACHE)
foreach(peer scipy sklearn numpy vesin)
    if(python)
        add_test(NAME peers_${peer}
                 COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/compare.py ${peer}
                         $<TARGET_FILE:sheaf_cli> ${SHEAF_DATA})
        set_tests_properties(peers_${peer} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
    else()
        add_skipped_test(peers_${peer} Python)
    endif()
endforeach()
