#!/bin/bash
# Prints each unit that runs another program than the installed one, or that started before its folder last changed.
# Since this is read off the host, a run that was interrupted leaves no restart forgotten.
#
#   stale.sh UNIT FOLDER [UNIT FOLDER]...
set -euo pipefail

while [ $# -gt 0 ]; do
  process=$(systemctl show --value --property=MainPID "$1")
  if [ "$process" -ne 0 ]; then
    started=$(systemctl show --value --timestamp=us+utc --property=ExecMainStartTimestamp "$1")
    newer=$(find "$2" "/etc/systemd/system/$1"* -type f -newerct "$started")
    if [ -n "$newer" ] || [ ! "/proc/$process/exe" -ef /usr/bin/gabion ]; then echo "$1"; fi
  fi
  shift 2
done
