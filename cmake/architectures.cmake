# Sets `architectures` to those to compile for when the user names none. It also runs as a script,
# for its test.

# Machine code runs on later minor versions of its architecture; PTX covers the rest.
set(architectures 75-real 80-real 90)

if(SHEAF_GPUS_HERE)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE here ERROR_QUIET)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
    string(REGEX MATCHALL "[^\n]+" here "${here}")
    list(FILTER here INCLUDE REGEX "^[0-9]+\\.[0-9]$")
    list(REMOVE_DUPLICATES here)
    set(usable "")
    foreach(capability ${here})
        string(REPLACE . "" number ${capability})
        if(number LESS 75)
            continue()
        elseif(known MATCHES "sm_${number}\n")
            list(APPEND usable ${number})
        else() # Newer than the toolkit, so the driver will compile PTX.
            list(APPEND usable 90)
        endif()
    endforeach()
    if(usable)
        list(REMOVE_DUPLICATES usable)
        set(architectures ${usable})
    endif()
endif()

if(CMAKE_SCRIPT_MODE_FILE)
    message("${architectures}")
endif()
