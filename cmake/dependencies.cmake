find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(URING REQUIRED IMPORTED_TARGET liburing)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq>=4.3)

# These are headers only. Looking for them turns a compiler's error, minutes later, into a plain one now.
find_file(ASIO_HEADER asio.hpp REQUIRED)
find_file(CEREAL_HEADER cereal/cereal.hpp REQUIRED)
find_file(CPPZMQ_HEADER zmq.hpp REQUIRED)

if(GABION_CLIENT_ONLY)
  return()
endif()

pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3>=3.14)
find_library(ROCKSDB_LIBRARY rocksdb REQUIRED)

# Earlier versions can lose committed entries. It is linked statically, so that only the build needs backports.
pkg_check_modules(RAFT REQUIRED raft>=0.22.1)
find_library(RAFT_LIBRARY libraft.a HINTS ${RAFT_LIBRARY_DIRS} REQUIRED)
