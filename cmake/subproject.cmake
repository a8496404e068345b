# Inside another project, Gabion is the target Gabion::client alone. It is built as a project of its own, because a
# CMake project has one C++ compiler and the other's may be g++ 12. So no flag or setting passes either way.
include(ExternalProject)

if(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "To cross-compile, build and install Gabion with -DGABION_CLIENT_ONLY=ON, and use find_package.")
endif()

find_program(GABION_CXX_COMPILER clang++-19 DOC "The compiler for Gabion's own sources")
if(GABION_CXX_COMPILER)
  set(compiler ${GABION_CXX_COMPILER})
elseif(NOT compiler_problem)
  set(compiler ${CMAKE_CXX_COMPILER})
else()
  message(FATAL_ERROR "Gabion's own sources need clang 19, because ${compiler_problem}. "
    "Install it (on Debian: apt-get install clang-19), or set GABION_CXX_COMPILER. Your project keeps its compiler.")
endif()

set(folder ${PROJECT_BINARY_DIR}/client)
set(soname libgabion.so.${gabion_abi_version})
ExternalProject_Add(gabion_client_build
  SOURCE_DIR ${PROJECT_SOURCE_DIR}
  BINARY_DIR ${folder}
  CMAKE_CACHE_ARGS
    -DGABION_CLIENT_ONLY:BOOL=ON -DGABION_WERROR:BOOL=OFF -DCMAKE_CXX_COMPILER:FILEPATH=${compiler}
    -DCMAKE_BUILD_TYPE:STRING=Release -DCMAKE_CXX_FLAGS:STRING= "-DCMAKE_PREFIX_PATH:STRING=${CMAKE_PREFIX_PATH}"
  BUILD_ALWAYS ON
  BUILD_BYPRODUCTS ${folder}/${soname}
  INSTALL_COMMAND ""
  USES_TERMINAL_BUILD ON)

add_library(Gabion::client SHARED IMPORTED GLOBAL)
set_target_properties(Gabion::client PROPERTIES IMPORTED_LOCATION ${folder}/${soname} IMPORTED_SONAME ${soname})
target_include_directories(Gabion::client INTERFACE ${gabion_public_includes})
target_compile_features(Gabion::client INTERFACE cxx_std_23)
add_dependencies(Gabion::client gabion_client_build)
