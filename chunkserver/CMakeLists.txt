gabion_part(chunkserver)
gabion_library(gabion_chunkserver
  SOURCES *.cpp disk/*.cpp replica/*.cpp primary/*.cpp repair/*.cpp
  LINKS gabion_chunkserver_headers gabion_common)
