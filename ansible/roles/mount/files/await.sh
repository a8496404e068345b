#!/bin/bash
# Waits for a unit's start to end, and fails with its log unless it has mounted within a minute.
#
#   await.sh UNIT
set -euo pipefail

for _ in {1..300}; do
  if [ -z "$(systemctl show --value --property=Job "$1")" ] && systemctl is-active --quiet "$1"; then exit 0; fi
  sleep 0.2
done
journalctl --no-pager --lines=10 --output=cat --unit="$1" >&2
exit 1
