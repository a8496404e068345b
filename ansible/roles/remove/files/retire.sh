#!/bin/bash
# Stops parts of this host for good, and deletes their secrets. Their data stays. Prints each part that was there.
#
#   retire.sh NAME [master] [chunks] [mount]
set -euo pipefail

# retire UNIT FOLDER
retire() {
  [ -d "$2" ] || return 0
  if [ "$(systemctl show --value --property=LoadState "$1")" = loaded ]; then systemctl disable --now --quiet "$1"; fi
  rm -rf -- "/etc/systemd/system/$1" "/etc/systemd/system/$1.d" "$2"
  systemctl daemon-reload
  echo "$1"
}

for part in "${@:2}"; do
  case $part in
    master)
      rm -rf /etc/gabion/admin /etc/gabion/cluster.seed /etc/gabion/cluster.founded
      retire "gabion-metamaster@$1-master.service" "/etc/gabion/$1-master"
      ;;
    chunks) retire "gabion-chunkserver@$1-chunks.service" "/etc/gabion/$1-chunks" ;;
    mount) retire gabion-mount.service /etc/gabion/mount ;;
  esac
done
