# A whole project that uses Gabion. Copy this folder anywhere.
cmake_minimum_required(VERSION 3.25)
project(AppendAndFollow LANGUAGES CXX)

set(GABION_GIT_URL "" CACHE STRING "Build the library from this repository, in place of an installed one")
set(GABION_GIT_TAG main CACHE STRING "The commit, tag or branch to build")

if(GABION_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Gabion GIT_REPOSITORY ${GABION_GIT_URL} GIT_TAG ${GABION_GIT_TAG})
  FetchContent_MakeAvailable(Gabion)
elseif(NOT TARGET Gabion::client)
  find_package(Gabion 0.1 REQUIRED)
endif()

add_executable(append_and_follow append_and_follow.cpp)
target_link_libraries(append_and_follow PRIVATE Gabion::client)
