# The readers under cmocka, and the programs end to end under Python's unittest.
foreach(topic files las locale npy numbers pcd ply tables text xyz)
    add_cmocka_test(io_${topic} test_${topic}.c)
endforeach()
if(TARGET test_io_pcd)
    add_test(NAME io_pcd_compressed COMMAND test_io_pcd compressed)
endif()
add_cmocka_test(cli_decimal test_decimal.c m)
if(TARGET test_cli_decimal)
    target_sources(test_cli_decimal PRIVATE ${PROJECT_SOURCE_DIR}/cli/decimal.c)
    target_include_directories(test_cli_decimal PRIVATE ${PROJECT_SOURCE_DIR}/cli)
endif()

add_executable(dump_cloud dump.c)
target_link_libraries(dump_cloud PRIVATE sheaf::io)
if(SHEAF_SANITIZE) # It can follow LASzip's exceptions only if their runtime is there at the start.
    target_link_libraries(dump_cloud PRIVATE -Wl,--no-as-needed -l:libstdc++.so.6)
endif()

# Turkish has both a decimal comma and an I whose lower case is not i. Few machines install it, so
# it is compiled here; where that fails, io_locale skips.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
if(NOT EXISTS ${locales}/comma/LC_NUMERIC)
    file(MAKE_DIRECTORY ${locales})
    execute_process(COMMAND localedef -i tr_TR -f ISO-8859-9 ${locales}/comma OUTPUT_QUIET
                    ERROR_QUIET)
endif()
set_tests_properties(io_locale PROPERTIES ENVIRONMENT LOCPATH=${locales})

set(sheaf $<TARGET_FILE:sheaf_cli>)
foreach(topic radius reading queries answers output faults formats npz las help info plots progress
              row_options filters laspy frames)
    add_python_test(cli_${topic} test_cli_${topic}.py ${sheaf})
endforeach()
foreach(device cpu gpu)
    add_python_test(cli_compare_${device} test_cli_compare.py ${sheaf} ${device})
endforeach()
if(TARGET sheaf_cli_standin)
    add_python_test(cli_full_gpu test_cli_full_gpu.py $<TARGET_FILE:sheaf_cli_standin>)
    add_python_test(cli_compare_standin test_cli_compare.py $<TARGET_FILE:sheaf_cli_standin> gpu)
endif()
add_python_test(cli_laz test_cli_laz.py ${sheaf} ${SHEAF_DATA})
add_python_test(examples test_examples.py ${sheaf} $<TARGET_FILE:example_radius>
                $<TARGET_FILE:scene>)
foreach(peer laspy plyfile open3d)
    add_python_test(io_${peer} peers.py $<TARGET_FILE:dump_cloud> ${peer} ${sheaf})
endforeach()
add_python_test(real_clouds_cpu real_clouds.py ${sheaf} ${SHEAF_DATA} cpu)
add_python_test(real_clouds_gpu real_clouds.py ${sheaf} ${SHEAF_DATA} gpu)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
