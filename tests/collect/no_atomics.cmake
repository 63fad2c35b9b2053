# Compiles a plain and a sized producer to PTX. The kernels of the two-pass and speculative
# strategies must hold no atomic instruction. The one-pass kernel must, which shows that the search
# for them works.
cmake_minimum_required(VERSION 3.25)
if(NOT NVCC)
    message("skipped: this build has no nvcc")
    return()
endif()

execute_process(COMMAND ${NVCC} -std=c++17 -ptx -I${ROOT}/include -DPRODUCERS=18
                        ${ROOT}/tests/conformance/producers.cu -o producers.ptx
                COMMAND_ERROR_IS_FATAL ANY)
file(READ producers.ptx ptx)

# One list element for each kernel. CMake's lists give a meaning to brackets and semicolons.
string(REGEX REPLACE "[][;]" " " ptx "${ptx}")
string(REPLACE ".entry " ";" kernels "${ptx}")
list(POP_FRONT kernels)

foreach(wanted sheaf_count sheaf_fill sheaf_one_pass)
    set(found 0)
    foreach(kernel IN LISTS kernels)
        string(REGEX MATCH "^[^(]+" name "${kernel}")
        if(NOT name MATCHES ${wanted})
            continue()
        endif()
        math(EXPR found "${found} + 1")
        string(REGEX MATCH "[ \t{](atom|red)\\.[^\n]*" atomic "${kernel}")
        if(wanted STREQUAL sheaf_one_pass)
            if(NOT atomic)
                message(SEND_ERROR "${name} has no atomic instruction")
            endif()
        elseif(atomic)
            message(SEND_ERROR "${name} has an atomic instruction:${atomic}")
        endif()
        if(kernel MATCHES "[ \t]call[. \t]")
            message(SEND_ERROR "${name} makes a call, so something is not inlined")
        endif()
    endforeach()
    if(found LESS 2)
        message(SEND_ERROR "${found} kernels have ${wanted} in their name, for two producers")
    endif()
endforeach()
