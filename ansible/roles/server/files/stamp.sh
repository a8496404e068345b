#!/bin/bash
# Gives a server its directories, and stamps the empty ones. Prints how many those were, as JSON.
#
#   stamp.sh SETTINGS DIRECTORY...
set -euo pipefail
umask 022

for directory in "${@:2}"; do
  # A server that runs opens a new directory only once it is restarted, which newer settings call for.
  [ -f "$directory/store/CURRENT" ] || touch -- "$1"
  mkdir -p -- "$directory"
  # After a reinstall, the user may have another number than the files.
  [ "$(stat --dereference --format=%U -- "$directory")" = gabion ] || chown -R -- gabion: "$directory/"
  chmod 0700 -- "$directory"
done
runuser --user gabion -- gabion init server --if-needed --json "$1" </dev/null
