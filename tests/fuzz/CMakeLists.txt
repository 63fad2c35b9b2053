# libFuzzer comes with Clang, so the readers are compiled again with it, whatever builds the rest.
# The fuzzer has its own sanitizers, and a sanitized build would only repeat it.
if(SHEAF_SANITIZE)
    return()
endif()

# Never built. It gives clang-tidy the flags for this source.
add_library(fuzz_readers_source OBJECT EXCLUDE_FROM_ALL fuzz_readers.c)
target_link_libraries(fuzz_readers_source PRIVATE sheaf_internal)

find_program(SHEAF_CLANG clang)
if(SHEAF_CLANG)
    execute_process(COMMAND ${SHEAF_CLANG} -fsanitize=fuzzer -print-runtime-dir
                    OUTPUT_VARIABLE runtimes OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(GLOB runtime ${runtimes}/libclang_rt.fuzzer*)
endif()
if(NOT runtime)
    add_skipped_test(fuzz_readers "Clang with libFuzzer")
    return()
endif()

set(flags -std=c11 -D_GNU_SOURCE -O1 -gline-tables-only -fno-sanitize-recover=all
          -fsanitize=fuzzer,address,undefined,float-cast-overflow
          -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src)
if(SHEAF_LASZIP)
    list(APPEND flags "-DSHEAF_LASZIP_AT_BUILD=\"${SHEAF_LASZIP}\"")
endif()
set(objects)
foreach(source ${SHEAF_IO_SOURCES} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_readers.c)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    string(MAKE_C_IDENTIFIER ${name} name)
    add_custom_command(OUTPUT ${name}.o DEPENDS ${source} DEPFILE ${name}.d VERBATIM
                       COMMAND ${SHEAF_CLANG} ${flags} -MD -c ${source} -o ${name}.o)
    list(APPEND objects ${name}.o)
endforeach()
set(fuzzer ${PROJECT_BINARY_DIR}/fuzz_readers)
add_custom_command(OUTPUT ${fuzzer} DEPENDS ${objects} VERBATIM
                   COMMAND ${SHEAF_CLANG} ${flags} ${objects} -o ${fuzzer})
add_custom_target(fuzzer ALL DEPENDS ${fuzzer})

add_test(NAME fuzz_readers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${fuzzer} work 1)
