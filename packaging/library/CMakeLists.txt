include(CMakePackageConfigHelpers)

# libgabion, from the objects that the command is linked from.
add_library(gabion_shared SHARED $<TARGET_OBJECTS:gabion_client>)
add_library(Gabion::client ALIAS gabion_shared)
target_link_libraries(gabion_shared PRIVATE gabion_client)
target_include_directories(gabion_shared INTERFACE "$<BUILD_INTERFACE:${gabion_public_includes}>")
target_compile_features(gabion_shared INTERFACE cxx_std_23)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(gabion_shared PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(gabion_shared PROPERTIES
  OUTPUT_NAME gabion EXPORT_NAME client SOVERSION ${gabion_abi_version} LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
  # The expression keeps a generator with several configurations from adding a folder.
  LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}>)

install(TARGETS gabion_shared EXPORT Gabion INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(folder ${gabion_public_includes})
  install(DIRECTORY ${folder}/gabion TYPE INCLUDE)
endforeach()

set(cmake_files ${CMAKE_INSTALL_LIBDIR}/cmake/Gabion)
install(EXPORT Gabion NAMESPACE Gabion:: FILE GabionTargets.cmake DESTINATION ${cmake_files})
write_basic_package_version_file(GabionConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES GabionConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/GabionConfigVersion.cmake DESTINATION ${cmake_files})
install_template(gabion.pc.in ${CMAKE_INSTALL_LIBDIR}/pkgconfig/gabion.pc)
