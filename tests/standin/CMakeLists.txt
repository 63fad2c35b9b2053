# A host stand-in for CUDA, so that kernels run where there is no GPU. See include/cuda_runtime.h.
# ThreadSanitizer cannot follow its fibers.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR SHEAF_SANITIZE MATCHES thread)
    message(STATUS "The CUDA stand-in needs g++ without ThreadSanitizer: leaving out its tests")
    add_skipped_test(standin "g++ without ThreadSanitizer")
    return()
endif()

add_library(sheaf_standin STATIC devices.cpp fiber.cpp memory.cpp preempt.cpp runtime.cpp
                                 scheduler.cpp shared_memory.cpp sync.cpp)
target_include_directories(sheaf_standin PUBLIC include)
target_link_libraries(sheaf_standin PUBLIC sheaf_kernel Threads::Threads)
# CMake leaves out a standard that is g++'s default, but clang-tidy's default may be older.
target_compile_options(sheaf_standin PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-std=gnu++17>)
# Sanitizers watch the kernels. Here they would only slow every switch.
target_compile_options(sheaf_standin PRIVATE -O2 -fno-sanitize=all -fcf-protection=none)

# sheaf_standin_sources(target [PREEMPT] files...) adds .cu files to a target, compiled as C++.
# With PREEMPT threads also switch at plain writes, in place of any sanitizer: see preempt.cpp.
function(sheaf_standin_sources target)
    cmake_parse_arguments(PARSE_ARGV 1 arg PREEMPT "" "")
    set(options -fno-strict-aliasing -Wno-unknown-pragmas)
    if(arg_PREEMPT)
        list(APPEND options -fno-sanitize=all -fsanitize=thread
             --param=tsan-instrument-func-entry-exit=0)
    endif()
    foreach(file ${arg_UNPARSED_ARGUMENTS})
        # A wrapper, because a source has one language in a folder and nvcc may want it too.
        cmake_path(ABSOLUTE_PATH file NORMALIZE)
        cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
        string(MAKE_C_IDENTIFIER ${name} name)
        set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${target}.standin/${name}.cpp)
        file(CONFIGURE OUTPUT ${wrapper} CONTENT
             "#include <cuda_runtime.h>\n\n#include \"${file}\" // NOLINT\n")
        target_sources(${target} PRIVATE ${wrapper})
        set_source_files_properties(${wrapper} PROPERTIES COMPILE_OPTIONS "${options}")
    endforeach()
    target_link_libraries(${target} PRIVATE sheaf_standin)
endfunction()

add_subdirectory(library)
