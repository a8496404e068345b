# Each file becomes a string in a generated source file. A change to one makes CMake run again.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

file(GLOB files CONFIGURE_DEPENDS *.html *.css *.js *.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION extension)
  string(REPLACE index.html "" path /${name})
  file(READ ${file} bytes)
  string(APPEND assets "{\"${path}\", \"${type${extension}}\", R\"asset(${bytes})asset\"sv},\n")
endforeach()
configure_file(assets.cpp.in assets.cpp @ONLY)

add_library(gabion_page STATIC ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
target_link_libraries(gabion_page PUBLIC gabion_metamaster_headers)
