# Inner parts that the API cannot reach, and the form of the libraries.
add_cmocka_test(unit_limits test_limits.c sheaf_internal sheaf_static)
add_cmocka_test(unit_threads test_threads.c sheaf_internal sheaf_static)
add_cmocka_test(unit_curve test_curve.c sheaf_internal)
if(NOT SHEAF_SANITIZE MATCHES thread) # ThreadSanitizer allows no new threads in a forked child.
    add_cmocka_test(unit_fork test_fork.c sheaf_internal sheaf_static)
endif()

if(NOT SHEAF_SANITIZE) # A sanitizer adds symbols and libraries of its own.
    if(TARGET sheaf_mpi)
        set(mpi $<TARGET_FILE:sheaf_mpi>)
    endif()
    add_test(NAME unit_exports
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh ${PROJECT_SOURCE_DIR}/include
                     $<TARGET_FILE:sheaf> $<TARGET_FILE:sheaf_io> ${mpi})
endif()
