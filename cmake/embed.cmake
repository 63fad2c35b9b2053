# Source text as C arrays, for NVRTC to compile at run time.

# Sets `variable` to the initialiser of a C string that holds the files' text. NVRTC finds a header
# by the exact name in the #include, so with FOLDER relative names become those from include/.
function(sheaf_embed variable)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" FOLDER "")
    set(bytes "")
    foreach(file ${arg_UNPARSED_ARGUMENTS})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
        file(READ ${file} text)
        if(arg_FOLDER)
            string(REPLACE "#include \"" "#include \"${arg_FOLDER}/" text "${text}")
            string(REPLACE "${arg_FOLDER}/../" "sheaf/" text "${text}")
        endif()
        string(HEX "${text}" hex)
        string(APPEND bytes ${hex})
    endforeach()
    string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
    set(${variable} "{${bytes}0}" PARENT_SCOPE)
endfunction()

# Writes every header that a producer may include, so that compiling one reads no file.
function(sheaf_embed_headers output)
    set(root ${PROJECT_SOURCE_DIR}/include)
    file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${root} ${root}/sheaf/kernel.h
         ${root}/sheaf/kernel/*.h ${root}/sheaf/producer.h ${root}/sheaf/producer/*.h
         ${root}/sheaf/visitor.h ${root}/sheaf/visitor/*.h ${root}/sheaf/query.h
         ${root}/sheaf/query/*.h ${root}/sheaf/layout.h ${root}/sheaf/status.h)
    foreach(name ${headers} stdint.h float.h limits.h math.h stdbool.h stddef.h stdlib.h string.h
                 sheaf/collect.h sheaf/sheaf.h sheaf/visit.h)
        cmake_path(GET name PARENT_PATH folder)
        set(text {0})
        if(name IN_LIST headers)
            sheaf_embed(text FOLDER ${folder} ${root}/${name})
        elseif(name STREQUAL stdint.h)
            sheaf_embed(text ${PROJECT_SOURCE_DIR}/src/collect/nvrtc_libc.h)
        endif()
        string(APPEND names "\"${name}\",\n")
        string(APPEND texts "(const char[])${text},\n")
    endforeach()
    file(CONFIGURE OUTPUT ${output} CONTENT
         "static const char *const HEADER_NAMES[] = {\n${names}};
static const char *const HEADER_TEXTS[] = {\n${texts}};\n")
endfunction()
