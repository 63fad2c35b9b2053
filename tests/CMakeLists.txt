# The conformance program. It needs only the public API, so it can be copied to a GPU machine.

# The producers' source goes in as text too, for sheaf_producer_compile.
sheaf_embed(text conformance/recipe.h conformance/producers.c)
file(CONFIGURE OUTPUT producers_text.c CONTENT "const char producers_text[] = ${text};\n")
sheaf_embed(text conformance/folds.h conformance/visitors.c)
file(CONFIGURE OUTPUT visitors_text.c CONTENT "const char visitors_text[] = ${text};\n")
sheaf_embed(text conformance/seeking.h conformance/seekers.c)
file(CONFIGURE OUTPUT seekers_text.c CONTENT "const char seekers_text[] = ${text};\n")

# Four sources depend on whether there is CUDA. The stand-in's build shares the objects of the rest.
file(GLOB sources CONFIGURE_DEPENDS conformance/*.c support/*.c)
file(GLOB cuda_aware conformance/job.c conformance/test_query.c conformance/test_visitors.c
                     support/device.c)
list(REMOVE_ITEM sources ${cuda_aware})
add_library(conformance_objects OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/producers_text.c
                                       ${CMAKE_CURRENT_BINARY_DIR}/visitors_text.c
                                       ${CMAKE_CURRENT_BINARY_DIR}/seekers_text.c)
target_sources(conformance_objects INTERFACE ${cuda_aware})
target_link_libraries(conformance_objects PUBLIC sheaf_kernel Threads::Threads m)

add_executable(conformance)
target_link_libraries(conformance PRIVATE conformance_objects sheaf_static)
if(SHEAF_WITH_CUDA)
    target_sources(conformance PRIVATE conformance/producers.cu conformance/visitors.cu
                                       conformance/seekers.cu)
    target_compile_definitions(conformance PRIVATE SHEAF_WITH_CUDA=1)
    target_link_libraries(conformance PRIVATE CUDA::cudart_static)
endif()

set(SHEAF_TEST_SCALE normal CACHE STRING "The --scale of the conformance tests")
# COST starts the long tests first.
foreach(device cpu gpu)
    add_test(NAME conformance_${device} COMMAND conformance --device ${device}
             --scale ${SHEAF_TEST_SCALE})
    set_tests_properties(conformance_${device} PROPERTIES SKIP_RETURN_CODE 77 COST 1)
endforeach()
