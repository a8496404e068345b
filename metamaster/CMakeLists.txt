gabion_part(metamaster)
gabion_library(gabion_metamaster
  SOURCES *.cpp raft/*.cpp state/*.cpp ops/*.cpp clients/*.cpp chunks/*.cpp jobs/*.cpp status/*.cpp
  LINKS gabion_metamaster_headers gabion_common)
target_include_directories(gabion_metamaster SYSTEM PRIVATE ${RAFT_INCLUDE_DIRS})
target_link_libraries(gabion_metamaster PRIVATE ${RAFT_LIBRARY})

add_subdirectory(status/page)
