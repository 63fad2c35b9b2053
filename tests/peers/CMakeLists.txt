# The command's answers beside other libraries', which scripts/setup.sh installs into .deps/.
foreach(peer scipy sklearn numpy vesin)
    add_python_test(peers_${peer} compare.py ${peer} $<TARGET_FILE:sheaf_cli> ${SHEAF_DATA})
    set_tests_properties(peers_${peer} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

# Set-up leaves PDAL out for its size.
add_python_test(peers_pdal beside_pdal.py $<TARGET_FILE:sheaf_cli> ${SHEAF_DATA})
set_tests_properties(peers_pdal PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
