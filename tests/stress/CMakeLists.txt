# Each program links a copy of a static library in which the calls that allocate are renamed, so
# that only the library's own can be made to fail, and not those of CUDA's runtime.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(stress_objects OBJECT ${sources} ../support/host.c)
target_sources(stress_objects INTERFACE ${PROJECT_SOURCE_DIR}/tests/support/device.c)
target_link_libraries(stress_objects PUBLIC sheaf_kernel Threads::Threads m)

# The further arguments are CUDA's functions, as this library's objects spell them.
function(add_stress name library)
    foreach(symbol malloc calloc posix_memalign free pthread_create ${ARGN})
        string(REGEX REPLACE "^_Z[0-9]+(cuda[A-Za-z]+)PP.*" \\1 plain ${symbol})
        list(APPEND renames --redefine-sym ${symbol}=failing_${plain})
    endforeach()
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name}.a)
    add_custom_command(OUTPUT ${copy} DEPENDS ${library}
                       COMMAND ${CMAKE_OBJCOPY} ${renames} $<TARGET_FILE:${library}> ${copy})
    add_executable(${name} ${copy})
    target_link_libraries(${name} PRIVATE stress_objects ${copy} ${library})
endfunction()

add_stress(stress sheaf_static cudaMallocAsync cudaMallocHost cudaEventCreateWithFlags
           cudaStreamCreateWithFlags)
target_sources(stress PRIVATE own_code.cu)
if(SHEAF_WITH_CUDA)
    target_sources(stress PRIVATE failing_gpu.cu)
    target_compile_definitions(stress PRIVATE SHEAF_WITH_CUDA=1)
    target_link_libraries(stress PRIVATE CUDA::cudart_static)
else()
    set_source_files_properties(own_code.cu PROPERTIES LANGUAGE C)
endif()
foreach(device cpu gpu)
    add_test(NAME stress_${device} COMMAND stress ${device} --scenes 20 --steps 320 --entries 3e6)
    set_tests_properties(stress_${device} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

if(TARGET sheaf_cli_standin)
    add_stress(stress_standin sheaf_on_standin _Z15cudaMallocAsyncPPvmP11CUstream_st
               _Z14cudaMallocHostPPvm _Z24cudaEventCreateWithFlagsPP10CUevent_stj
               _Z25cudaStreamCreateWithFlagsPP11CUstream_stj)
    sheaf_standin_sources(stress_standin failing_gpu.cu own_code.cu)
    add_test(NAME stress_standin COMMAND stress_standin gpu --scenes 1 --steps 0 --entries 0)
endif()
