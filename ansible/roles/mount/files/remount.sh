#!/bin/bash
# Starts a unit's mount again, and prints "remounted", unless it is in use.
#
#   remount.sh UNIT
set -euo pipefail

# Where it is mounted now, which the unit may no longer say.
mapfile -d '' arguments <"/proc/$(systemctl show --value --property=MainPID "$1")/cmdline"
# The kernel refuses this while a file is open. Stopping the unit would not ask.
if umount -- "${arguments[-1]}"; then
  systemctl daemon-reload
  systemctl restart --no-block "$1"
  echo remounted
fi
