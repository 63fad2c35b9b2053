# The Python package. pip builds it through pyproject.toml. Any other build that finds nanobind lays
# it out in python/ of the build folder, for the tests.
if(SKBUILD)
    set(no_package FATAL_ERROR)
else()
    set(no_package STATUS)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND AND CMAKE_CXX_COMPILER)
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir ERROR_QUIET
                    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
    find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
    message(${no_package}
            "No Python package: it needs C++, nanobind, NumPy, and Python 3.11 with headers")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(sheaf_python NB_SUPPRESS_WARNINGS NOMINSIZE STABLE_ABI ${sources}
                    ${PROJECT_SOURCE_DIR}/cli/sheaf.c)
foreach(library nanobind-static nanobind-static-abi3)
    if(TARGET ${library})
        target_compile_options(${library} PRIVATE -w) # Not ours to mend.
    endif()
endforeach()
target_include_directories(sheaf_python SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(sheaf_python PRIVATE sheaf_commands sheaf_static sheaf_io_static)
# PyTorch and CuPy bring CUDA runtimes of their own, which must not bind to this one's symbols.
target_link_options(sheaf_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/sheaf)
set_target_properties(sheaf_python PROPERTIES OUTPUT_NAME _core CXX_EXTENSIONS OFF
                                              C_VISIBILITY_PRESET hidden
                                              LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS sheaf/*.py sheaf/sklearn sheaf/torch)
foreach(file ${modules} ${PROJECT_SOURCE_DIR}/include)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
set(command ${CMAKE_CURRENT_SOURCE_DIR}/_sheaf_command.py)
file(CREATE_LINK ${command} ${CMAKE_CURRENT_BINARY_DIR}/_sheaf_command.py SYMBOLIC)

if(SKBUILD)
    install(TARGETS sheaf_python DESTINATION sheaf COMPONENT python)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION sheaf COMPONENT python)
    install(FILES ${command} DESTINATION . COMPONENT python)
endif()
