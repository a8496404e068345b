# Sets compiler_problem to why the project's compiler cannot build Gabion's sources, if it cannot.
set(compiler_problem "")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  set(compiler_problem "g++ before 13 miscompiles coroutines (it destroys temporaries twice)")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
  set(compiler_problem "libstdc++ has no std::expected for clang before 19")
endif()
