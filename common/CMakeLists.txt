gabion_part(common)

# Runs unchanged in production and under the simulator.
gabion_library(gabion_common
  SOURCES base/*.cpp runtime/*.cpp wire/*.cpp posix/*.cpp rpc/*.cpp auth/*.cpp journal/*.cpp store/*.cpp
  LINKS gabion_common_headers fmt::fmt OpenSSL::Crypto PkgConfig::ISAL Threads::Threads)
target_include_directories(gabion_common PUBLIC include)
target_link_libraries(gabion_common PRIVATE spdlog::spdlog)

# The production side of the seams: the only code that touches threads, disks and sockets.
gabion_library(gabion_platform
  SOURCES runtime/real/*.cpp transport/*.cpp transport/control/*.cpp transport/data/*.cpp
  EXCEPT runtime/real/local_disk.cpp
  LINKS gabion_common)
target_link_libraries(gabion_platform PRIVATE OpenSSL::SSL PkgConfig::URING PkgConfig::ZMQ)

# Settings files, and the values that people type.
gabion_library(gabion_config SOURCES config/*.cpp LINKS gabion_common)
target_link_libraries(gabion_config PRIVATE PkgConfig::TOML)

if(NOT GABION_CLIENT_ONLY)
  # A server's directories, and the store in them.
  gabion_library(gabion_storage SOURCES runtime/real/local_disk.cpp store/rocks/*.cpp LINKS gabion_platform)
  target_link_libraries(gabion_storage PRIVATE ${ROCKSDB_LIBRARY})

  # Ports for outside clients, and metrics.
  find_package(Boost 1.81 REQUIRED CONFIG)
  pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
  gabion_library(gabion_http SOURCES http/*.cpp metrics/*.cpp LINKS gabion_platform gabion_config)
  target_link_libraries(gabion_http PRIVATE Boost::headers OpenSSL::SSL PkgConfig::PROMETHEUS)
endif()
