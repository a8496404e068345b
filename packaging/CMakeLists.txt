include(GNUInstallDirs)

# install_template(TEMPLATE DESTINATION [KIND]) fills in the paths at install time, when --prefix and CPack's are known.
function(install_template template destination)
  install(CODE "
    set(prefix \"\${CMAKE_INSTALL_PREFIX}\")
    set(bindir [[${CMAKE_INSTALL_BINDIR}]])
    set(libdir [[${CMAKE_INSTALL_LIBDIR}]])
    set(includedir [[${CMAKE_INSTALL_INCLUDEDIR}]])
    set(destination [[${destination}]])
    set(version [[${PROJECT_VERSION}]])
    set(kind [[${ARGN}]])
    cmake_path(ABSOLUTE_PATH prefix)
    foreach(path bindir libdir includedir destination)
      cmake_path(ABSOLUTE_PATH \${path} BASE_DIRECTORY \"\${prefix}\")
    endforeach()
    configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/${template}]] \"\$ENV{DESTDIR}\${destination}\" @ONLY NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${destination}\")")
endfunction()

add_subdirectory(library)
if(GABION_CLIENT_ONLY)
  return()
endif()

set(page ${PROJECT_BINARY_DIR}/gabion.1)
set(completion ${PROJECT_BINARY_DIR}/gabion.bash)
add_custom_command(OUTPUT ${page}.gz ${completion}
  COMMAND gabion --manual-page > ${page}
  COMMAND gzip -9nf ${page}
  COMMAND gabion --bash-completion > ${completion}
  DEPENDS gabion
  COMMENT "Writing the manual page and the completion" VERBATIM)
add_custom_target(gabion_installable ALL DEPENDS ${page}.gz ${completion})
add_dependencies(gabion_installable gabion_shared)

install(TARGETS gabion)
install(FILES ${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME gabion)

# mount(8) runs mount.TYPE for a line of /etc/fstab.
file(RELATIVE_PATH command ${CMAKE_INSTALL_FULL_SBINDIR} ${CMAKE_INSTALL_FULL_BINDIR}/gabion)
foreach(helper mount.gabion mount.fuse.gabion)
  file(CREATE_LINK ${command} ${CMAKE_CURRENT_BINARY_DIR}/${helper} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${helper} DESTINATION ${CMAKE_INSTALL_SBINDIR})
  file(CREATE_LINK ../man1/gabion.1.gz ${CMAKE_CURRENT_BINARY_DIR}/${helper}.8.gz SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${helper}.8.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
endforeach()

foreach(kind metamaster chunkserver)
  install_template(systemd/server.service.in lib/systemd/system/gabion-${kind}@.service ${kind})
endforeach()
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME gabion.conf)

set(docs ${CMAKE_INSTALL_DATADIR}/doc/gabion)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${docs})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples DESTINATION ${docs})
install(DIRECTORY prometheus DESTINATION ${CMAKE_INSTALL_DATADIR}/gabion OPTIONAL FILES_MATCHING PATTERN *.yml PATTERN *test* EXCLUDE)

add_subdirectory(debian)
