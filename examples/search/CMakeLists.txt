# Every query and answer on a few points, checked against answers worked out by hand.
foreach(name queries trees answers)
    add_executable(example_${name} ${name}.c)
    target_link_libraries(example_${name} PRIVATE sheaf_static m)
    add_test(NAME example_${name} COMMAND example_${name})
endforeach()
