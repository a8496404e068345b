cmake_minimum_required(VERSION 3.25)

if(NOT DEFINED CMAKE_PROJECT_NAME AND NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-19 c++)
endif()
project(Gabion VERSION 0.1.0 LANGUAGES CXX)

# Before 1.0, each minor version may break the library's interface.
set(gabion_abi_version ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(gabion_public_includes ${PROJECT_SOURCE_DIR}/common/include ${PROJECT_SOURCE_DIR}/libclient/include)

include(cmake/compiler.cmake)
if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/subproject.cmake)
  return()
endif()

option(GABION_CLIENT_ONLY "Build the client library alone, which needs no raft, RocksDB or libfuse" OFF)
option(GABION_TESTS "Build the tests" ON)
option(GABION_WERROR "Treat warnings as errors" ON)
set(GABION_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)

add_subdirectory(common)
add_subdirectory(libclient)
if(NOT GABION_CLIENT_ONLY)
  add_subdirectory(metamaster)
  add_subdirectory(chunkserver)
  add_subdirectory(fuse)
  add_subdirectory(cli)
endif()

# A build with sanitizers is for tests, and has nothing to install.
if(NOT GABION_SANITIZE)
  add_subdirectory(packaging)
endif()

if(GABION_TESTS AND NOT GABION_CLIENT_ONLY)
  enable_testing()
  add_subdirectory(tests)
  if(NOT GABION_SANITIZE)
    add_subdirectory(examples)
    add_subdirectory(tests/package)
  endif()
endif()
