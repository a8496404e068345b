#!/bin/bash
# Writes standard input to a file of root's, and prints "changed" if it differed. The copy module would pass the
# secret through temporary files on both machines, which a run that is killed leaves behind.
#
#   put-secret.sh FILE GROUP MODE
set -euo pipefail
umask 077

cat >"$1.new"
chgrp "$2" "$1.new"
chmod "$3" "$1.new"
if cmp --silent "$1.new" "$1" && [ "$(stat --format='%u %g %a' "$1.new")" = "$(stat --format='%u %g %a' "$1")" ]; then
  rm "$1.new"
else
  sync "$1.new"
  mv "$1.new" "$1"
  sync "${1%/*}"
  echo changed
fi
