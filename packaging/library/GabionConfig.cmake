include("${CMAKE_CURRENT_LIST_DIR}/GabionTargets.cmake")
