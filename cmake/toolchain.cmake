if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "g++ before 13 miscompiles coroutines (it destroys temporaries twice). Use clang++-19.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)

find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

if(GABION_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
  add_compile_options(-fsanitize=${GABION_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GABION_SANITIZE})
endif()

# What libFuzzer needs to see coverage, so that scripts/fuzz can share a build with the tests. Tracing comparisons as
# well (-fsanitize=fuzzer-no-link) would add a call to each one in every test.
if(GABION_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(GABION_FUZZER ON)
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
endif()
