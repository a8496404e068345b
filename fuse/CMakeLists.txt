gabion_part(fuse)

gabion_library(gabion_fuse SOURCES *.cpp LINKS gabion_fuse_headers gabion_common)
target_link_libraries(gabion_fuse PRIVATE gabion_client_core gabion_config gabion_platform PkgConfig::FUSE)
target_compile_definitions(gabion_fuse PRIVATE FUSE_USE_VERSION=314)
