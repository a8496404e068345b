gabion_part(common)

# Runs unchanged in production and under the simulator.
gabion_library(gabion_common
  SOURCES base/*.cpp runtime/*.cpp wire/*.cpp posix/*.cpp rpc/*.cpp auth/*.cpp journal/*.cpp store/*.cpp
  LINKS gabion_common_headers fmt::fmt OpenSSL::Crypto PkgConfig::ISAL Threads::Threads)
target_include_directories(gabion_common PUBLIC include)
target_link_libraries(gabion_common PRIVATE spdlog::spdlog)

# The production side of the seams: the only code that touches threads, disks and sockets.
gabion_library(gabion_platform
  SOURCES runtime/real/*.cpp store/rocks/*.cpp transport/*.cpp transport/control/*.cpp transport/data/*.cpp
  LINKS gabion_common)
target_link_libraries(gabion_platform PRIVATE OpenSSL::SSL PkgConfig::URING PkgConfig::ZMQ ${ROCKSDB_LIBRARY})

# Settings files, and the values that people type.
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)
gabion_library(gabion_config SOURCES config/*.cpp LINKS gabion_common)
target_link_libraries(gabion_config PRIVATE PkgConfig::TOML)
