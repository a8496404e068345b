gabion_part(libclient)

# The client as coroutines. It runs under the simulator too.
gabion_library(gabion_client_core
  SOURCES *.cpp lease/*.cpp cache/*.cpp io/*.cpp append/*.cpp names/*.cpp packs/*.cpp
  LINKS gabion_libclient_headers gabion_common)

# The public library: a blocking facade over the core.
gabion_library(gabion_client SOURCES facade/*.cpp
  LINKS gabion_client_core gabion_config gabion_platform)
target_include_directories(gabion_client PUBLIC include)
