if(compiler_problem)
  message(FATAL_ERROR "${compiler_problem}. Use clang++-19.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(GABION_WERROR)
  add_compile_options(-Werror)
endif()

# The command and the shared library are linked from the same objects. Nothing may interpose on their functions, so
# calls are inlined and direct, as in an executable's own code.
add_compile_options(-fPIC -fno-semantic-interposition -fvisibility-inlines-hidden)
add_link_options(LINKER:-z,relro,-z,now,--as-needed)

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
