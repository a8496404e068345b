gabion_part(common)

# Runs unchanged in production and under the simulator.
gabion_library(gabion_common
  SOURCES base/*.cpp runtime/*.cpp wire/*.cpp rpc/*.cpp auth/*.cpp journal/*.cpp store/*.cpp
  LINKS gabion_common_headers fmt::fmt OpenSSL::Crypto PkgConfig::ISAL Threads::Threads)
target_include_directories(gabion_common PUBLIC include)
target_link_libraries(gabion_common PRIVATE spdlog::spdlog)
