cmake_minimum_required(VERSION 3.25)

if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-19 c++)
endif()
project(Gabion VERSION 0.1.0 LANGUAGES CXX)

option(GABION_TESTS "Build the tests" ON)
set(GABION_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)

add_subdirectory(common)
add_subdirectory(metamaster)
add_subdirectory(chunkserver)
add_subdirectory(libclient)
add_subdirectory(fuse)
add_subdirectory(cli)

if(GABION_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
