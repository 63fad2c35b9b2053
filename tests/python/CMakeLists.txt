# pytest, in a group for each thing that a machine may lack, so that CTest lists what was skipped.
if(TARGET sheaf_python)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import hypothesis, numpy, pytest"
                    RESULT_VARIABLE lacking ERROR_QUIET)
endif()

function(add_pytest name markers)
    if(NOT TARGET sheaf_python OR lacking)
        add_skipped_test(python_${name} "the Python package, NumPy, pytest and Hypothesis")
        return()
    endif()
    add_test(NAME python_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
             COMMAND ${Python_EXECUTABLE} -B -m pytest -q -m ${markers} ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(python_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 COST 1
                         ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endfunction()

add_pytest(numpy "not torch and not gpu and not nvrtc")
add_pytest(nvrtc "nvrtc")
add_pytest(numpy_gpu "gpu and not torch and not cupy")
add_pytest(torch_gpu "torch and gpu")
add_pytest(cupy "cupy")
block()
    if(EXISTS ${TORCH_PYTHON})
        set(Python_EXECUTABLE ${TORCH_PYTHON})
    endif()
    add_pytest(torch "torch and not gpu")
endblock()

# The command of a pip install has other codecs, and starts in Python. It passes the same tests.
set(command ${CMAKE_CURRENT_BINARY_DIR}/sheaf-in-python)
file(WRITE ${command} "#!/bin/sh\nPYTHONPATH='${PROJECT_BINARY_DIR}/python' \
exec '${Python_EXECUTABLE}' -B -m _sheaf_command \"$@\"\n")
file(CHMOD ${command} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
foreach(topic npz plots las)
    if(TARGET sheaf_python AND NOT lacking)
        add_python_test(python_command_${topic} ../io/test_cli_${topic}.py ${command})
    else()
        add_skipped_test(python_command_${topic} "the Python package")
    endif()
endforeach()
