# Run with -P at each build. Writes version.txt and version.cpp to OUTPUT, and leaves them alone unless they change.
#
# A build from git is RELEASE+COUNT.gHASH. COUNT grows with each commit, so that dpkg sees a later build as an upgrade.
cmake_minimum_required(VERSION 3.25)

function(git result)
  execute_process(COMMAND git --no-optional-locks ${ARGN} WORKING_DIRECTORY ${SOURCE}
    OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

set(version ${RELEASE})
if(EXISTS ${SOURCE}/.git)
  git(count rev-list --count HEAD)
  if(count)
    git(hash rev-parse --short=7 HEAD)
    string(APPEND version "+${count}.g${hash}")
    git(changes status --porcelain --untracked-files=no)
    if(NOT changes STREQUAL "")
      string(APPEND version ".dirty")
    endif()
  else()
    message(WARNING "git is missing or cannot read ${SOURCE}, so the version is plain ${RELEASE}")
  endif()
endif()

file(CONFIGURE OUTPUT ${OUTPUT}/version.txt CONTENT "${version}\n")
file(CONFIGURE OUTPUT ${OUTPUT}/version.cpp CONTENT
  "#include \"cli/version.h\"\n\nstd::string_view gabion::cli::version() { return \"${version}\"; }\n")
