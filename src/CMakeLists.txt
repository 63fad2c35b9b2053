add_library(sheaf_internal INTERFACE)
target_include_directories(sheaf_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sheaf_internal INTERFACE sheaf_kernel Threads::Threads m)
target_compile_definitions(sheaf_internal INTERFACE SHEAF_UNFUSED_) # See sheaf/query/ball.h.

set(layout_header ${PROJECT_SOURCE_DIR}/include/sheaf/layout.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${layout_header})
file(STRINGS ${layout_header} SHEAF_LAYOUT REGEX "SHEAF_LAYOUT = ")
string(REGEX MATCH "[0-9]+" SHEAF_LAYOUT ${SHEAF_LAYOUT})

# sheaf_add_library(name sources...) makes the shared `name` and `name_static` from one set of
# objects, `name_objects`. Users know sheaf_io as sheaf::io.
function(sheaf_add_library name)
    add_library(${name}_objects OBJECT ${ARGN})
    target_link_libraries(${name}_objects PRIVATE sheaf_internal)
    set_target_properties(${name}_objects PROPERTIES C_VISIBILITY_PRESET hidden
                                                     CUDA_VISIBILITY_PRESET hidden)
    add_library(${name} SHARED $<TARGET_OBJECTS:${name}_objects>)
    add_library(${name}_static STATIC $<TARGET_OBJECTS:${name}_objects>)
    set_target_properties(${name} PROPERTIES SOVERSION ${SHEAF_LAYOUT})
    foreach(library ${name} ${name}_static)
        set_target_properties(${library} PROPERTIES OUTPUT_NAME ${name})
        target_link_libraries(${library} PUBLIC sheaf_kernel PRIVATE Threads::Threads m)
        string(REGEX REPLACE ^sheaf_ "" short ${library})
        set_target_properties(${library} PROPERTIES EXPORT_NAME ${short})
        add_library(sheaf::${short} ALIAS ${library})
    endforeach()
endfunction()

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS *.cu)
file(GLOB_RECURSE io_sources CONFIGURE_DEPENDS io/*.c)
file(GLOB_RECURSE mpi_sources CONFIGURE_DEPENDS mpi/*.c)
# The CPU loops take longest to compile, and are the same with or without CUDA, so the tests' build
# for the stand-in shares their objects.
file(GLOB_RECURSE loops CONFIGURE_DEPENDS *_cpu.c *_portable.c *_avx2.c *_avx512.c)
list(REMOVE_ITEM host_sources ${loops} ${io_sources} ${mpi_sources})
set(SHEAF_HOST_SOURCES ${host_sources} PARENT_SCOPE)
set(SHEAF_GPU_SOURCES ${gpu_sources} PARENT_SCOPE)

add_library(sheaf_loops OBJECT ${loops})
target_link_libraries(sheaf_loops PRIVATE sheaf_internal)
set_target_properties(sheaf_loops PROPERTIES C_VISIBILITY_PRESET hidden)

sheaf_add_library(sheaf ${host_sources})
foreach(library sheaf sheaf_static)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:sheaf_loops>)
    target_link_libraries(${library} INTERFACE m) # For the inline code of sheaf/query.h.
endforeach()
target_compile_definitions(sheaf_objects PRIVATE SHEAF_BUILT_WITH_CUDA=$<BOOL:${SHEAF_WITH_CUDA}>)
# Nothing reads errno or the floating-point flags, and keeping them stops loops from vectorising.
foreach(objects sheaf_objects sheaf_loops)
    target_compile_options(${objects} PRIVATE
                           "$<$<COMPILE_LANGUAGE:C>:-fno-math-errno;-fno-trapping-math>")
endforeach()

if(SHEAF_WITH_CUDA)
    target_sources(sheaf_objects PRIVATE ${gpu_sources})
    target_link_libraries(sheaf PRIVATE CUDA::cudart_static)
    # CUB calls a little of the C++ runtime. A project that enables only C does not link that by
    # itself, and users of the shared library should not have to load it.
    target_link_libraries(sheaf_static PRIVATE CUDA::cudart_static stdc++)
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    target_link_options(sheaf PRIVATE -static-libstdc++ -static-libgcc
                        LINKER:--version-script=${exports})
    set_target_properties(sheaf PROPERTIES LINK_DEPENDS ${exports})

    sheaf_embed_headers(${CMAKE_CURRENT_BINARY_DIR}/nvrtc_headers.inc)
    target_link_libraries(sheaf_objects PRIVATE CUDA::cudart_static)
    set_source_files_properties(collect/nvrtc.c PROPERTIES
        INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
        COMPILE_DEFINITIONS "SHEAF_NVRTC_LIBRARY=\"libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}\";\
SHEAF_TOOLKIT_LIBRARIES=\"${CUDAToolkit_LIBRARY_DIR}\"")
endif()

# libsheaf_io calls nothing in libsheaf, so it takes its own copy of the core files that it needs.
list(APPEND io_sources ${CMAKE_CURRENT_SOURCE_DIR}/core/cgroup.c
                       ${CMAKE_CURRENT_SOURCE_DIR}/core/host_memory.c
                       ${CMAKE_CURRENT_SOURCE_DIR}/core/threads.c)
set(SHEAF_IO_SOURCES ${io_sources} PARENT_SCOPE)
sheaf_add_library(sheaf_io ${io_sources})
target_link_libraries(sheaf_io PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(sheaf_io_static PRIVATE ${CMAKE_DL_LIBS})
# LASzip is opened at run time. If the loader does not find it, the copy that the build saw is tried.
# A wheel takes pip's, and holds no path of the machine that built it.
find_library(SHEAF_LASZIP liblaszip.so.8 HINTS ${PROJECT_SOURCE_DIR}/.deps/laszip/lib)
if(SHEAF_LASZIP AND NOT SKBUILD)
    set_source_files_properties(io/las/laszip.c PROPERTIES
                                COMPILE_DEFINITIONS SHEAF_LASZIP_AT_BUILD="${SHEAF_LASZIP}")
endif()

if(SHEAF_MPI AND MPI_C_FOUND)
    add_subdirectory(mpi)
else()
    message(STATUS "No MPI: leaving out the distributed search")
endif()
