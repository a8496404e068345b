gabion_part(cli)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(gabion ${sources})
target_link_libraries(gabion PRIVATE gabion_cli_headers gabion_client gabion_fuse gabion_metamaster gabion_chunkserver)
target_precompile_headers(gabion REUSE_FROM gabion_precompiled)
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_DEFINITIONS GABION_VERSION="${PROJECT_VERSION}")
