# Includes point one way. A target finds "PART/..." headers only through the view of a part that it links,
# so an include against the grain fails to compile.
function(gabion_part part)
  set(view ${PROJECT_BINARY_DIR}/views/${part})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${part} ${view}/${part} SYMBOLIC)
  add_library(gabion_${part}_headers INTERFACE)
  target_include_directories(gabion_${part}_headers INTERFACE ${view})
endfunction()

# The heavy headers that nearly every file needs, compiled once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(gabion_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(gabion_precompiled PUBLIC fmt::fmt)
target_precompile_headers(gabion_precompiled PRIVATE
  <algorithm> <chrono> <coroutine> <deque> <expected> <filesystem> <functional> <list> <map> <memory> <optional>
  <ranges> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/format.h> <cereal/cereal.hpp>)

# gabion_library(NAME SOURCES glob... [EXCEPT file...] LINKS target...)
function(gabion_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;EXCEPT;LINKS")
  file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${arg_SOURCES})
  list(REMOVE_ITEM sources ${arg_EXCEPT})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
  target_precompile_headers(${name} REUSE_FROM gabion_precompiled)
endfunction()
