# What `cmake --install` gives. Paths are relative to each other, so the prefix can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

function(install_pkg_config name description)
    cmake_parse_arguments(PARSE_ARGV 2 pc "" "REQUIRES;LIBS;STATIC" "")
    set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
    file(RELATIVE_PATH to_headers ${folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@to_headers@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Requires: @pc_REQUIRES@
Cflags: -I${includedir}
Libs: @pc_LIBS@
Libs.private: @pc_STATIC@
]])
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(system "-pthread -lm -ldl")
if(SHEAF_WITH_CUDA)
    set(cuda "-L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -lstdc++ -lrt")
endif()
install_pkg_config(sheaf "Exact neighbour search and collect" LIBS [[-L${libdir} -lsheaf -lm]]
                   STATIC "${cuda} ${system}")
install_pkg_config(sheaf-kernel "Counters, appends and histograms for kernels")
install_pkg_config(sheaf-io "Readers of point clouds" LIBS [[-L${libdir} -lsheaf_io]]
                   STATIC ${system})
set(libraries sheaf sheaf_static sheaf_io sheaf_io_static)
set(commands sheaf_cli)
if(TARGET sheaf_mpi)
    install_pkg_config(sheaf-mpi "Neighbour search across MPI ranks; compile with mpicc"
                       REQUIRES sheaf LIBS [[-L${libdir} -lsheaf_mpi]])
    set_target_properties(sheaf_mpi PROPERTIES INSTALL_RPATH $ORIGIN)
    set_target_properties(sheaf_mpi sheaf_mpi_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    list(APPEND libraries sheaf_mpi sheaf_mpi_static)
    list(APPEND commands sheaf_mpi_cli)
endif()

set_target_properties(sheaf_kernel PROPERTIES EXPORT_NAME kernel)
add_custom_target(products DEPENDS ${libraries} ${commands})
install(TARGETS ${libraries} sheaf_kernel EXPORT sheaf
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${commands})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/sheaf)
install(EXPORT sheaf NAMESPACE sheaf:: FILE sheaf-targets.cmake DESTINATION ${package})
configure_package_config_file(cmake/sheaf-config.cmake.in sheaf-config.cmake
                              INSTALL_DESTINATION ${package} NO_SET_AND_CHECK_MACRO)
# A program's source keeps working with later releases.
write_basic_package_version_file(sheaf-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/sheaf-config.cmake
              ${PROJECT_BINARY_DIR}/sheaf-config-version.cmake DESTINATION ${package})
