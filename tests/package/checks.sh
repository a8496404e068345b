# shellcheck shell=bash
# Checks of an installed Gabion, for tests/package/install_test.sh and scripts/test-package.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect WHAT ACTUAL WANTED
expect() { [ "$2" = "$3" ] || fail "$1 is '$2', not '$3'"; }

# expect_appends PROGRAM FILE: the example appends its five records to a new FILE, and reads them back.
expect_appends() {
  expect "the output of $1" "$(timeout 60 "$1" "$2" | paste -sd ,)" \
    "0: event 1,19: event 2,38: event 3,57: event 4,76: event 5"
  expect "the size of $2" "$(gabion cat "$2" | wc -c)" 95
}

expect_client_alone() {
  local needed
  needed=$(ldd "$1")
  [[ $needed == *libzmq* && ! $needed =~ rocksdb|fuse|raft|prometheus ]] || fail "$1 needs: $needed"
}

# check_example PREFIX FOLDER: builds the installed example in FOLDER with g++, by CMake and by pkg-config, and runs it.
check_example() {
  local prefix=$1 folder=$2 flags
  cp -r "$prefix/share/doc/gabion/examples" "$folder"
  cmake -S "$folder" -B "$folder/build" -G Ninja -DCMAKE_CXX_COMPILER=g++ -DCMAKE_PREFIX_PATH="$prefix" --log-level=WARNING
  cmake --build "$folder/build"
  expect_appends "$folder/build/append_and_follow" /by-cmake
  expect_client_alone "$folder/build/append_and_follow"

  # shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
  read -a flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs gabion)
  g++ -std=c++23 -Wall -Wextra -Werror "$folder/append_and_follow.cpp" "${flags[@]}" -o "$folder/by-pkg-config"
  LD_LIBRARY_PATH=$prefix/lib expect_appends "$folder/by-pkg-config" /by-pkg-config
}

# What bash offers for the last of the words. Names of files are left to bash, by an option.
offered() {
  # shellcheck disable=SC2317 # the completion calls it
  compopt() { COMPREPLY=("$2"); }
  local COMP_WORDS=(gabion "$@") COMP_CWORD=$# COMPREPLY
  _gabion gabion "${*: -1}"
  echo "${COMPREPLY[*]}"
}

check_completion() {
  # shellcheck source=/dev/null
  . "$1/share/bash-completion/completions/gabion"
  expect "the completion of a command" "$(offered meta)" metamaster
  expect "the completion of a second command" "$(offered --config local node ok)" ok-to-stop
  expect "the completion of an option" "$(offered local up --masters 3 --chu)" --chunkservers
  expect "the completion of an option in a group" "$(offered node add --mas)" --master
  expect "the completion of a settings file" "$(offered status --config '')" default
  expect "the completion of a settings file after =" "$(offered status --config = se)" default
  expect "the completion of a directory" "$(offered local up '')" dirnames
  expect "the completion of a number" "$(offered local up --masters '')" ""
}

# check_manual PAGE [COMMAND ...]: the page has a heading for each command that --help lists, and each of its options.
check_manual() {
  local page=$1 help name section
  shift
  help=$(gabion "$@" --help)
  if [ $# -gt 0 ]; then
    section=$(sed -n "/^\.SS gabion $*\( [^a-z].*\)\?$/,/^\.S[SH] /p" <<<"$page")
    [ -n "$section" ] || fail "the manual page lacks gabion $*"
    while read -r name; do
      [[ $name == --help || $section == *"\\fB$name\\fR"* ]] || fail "the manual page lacks gabion $* $name"
    done < <(grep -oP '^ +(\S+,)?\K--[a-z-]+' <<<"$help")
  fi
  while read -r name; do check_manual "$page" "$@" "$name"; done < <(grep -oP '^  \K[a-z][a-z-]*(?=  )' <<<"$help")
}

manual_page_in() { gzip -dc "$1/share/man/man1/gabion.1.gz" | sed 's/\\-/-/g'; }
