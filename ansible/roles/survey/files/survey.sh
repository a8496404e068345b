#!/bin/bash
# Prints, as JSON, what this host has of a cluster. Changes nothing, needs no Gabion, and prints no secret.
#
#   survey.sh 'SERVER_HOST...' MOUNTPOINT DIRECTORY...     MOUNTPOINT is empty if the host is to have none
set -euo pipefail
shopt -s nullglob
export LC_ALL=C.UTF-8
read -r -a server_hosts <<<"$1"
shift

listed() { paste -s -d , -; }
truth() { if "$@"; then echo true; else echo false; fi; }
digest() { if [ -f "$1" ]; then sha256sum <"$1" | cut -c 1-64; fi; }

# The value of each line "NAME = ..." in the files. The playbooks write these as JSON.
values() { sed -n "s/^$1 = //p" "${@:2}" /dev/null; }

# Whether /etc/fstab puts a file system on this directory, or above it, that is not there now.
lacks_its_disk() {
  local path=$1
  while [ -n "$path" ]; do
    if findmnt --fstab --mountpoint "$path" >/dev/null && ! findmnt --mountpoint "$path" >/dev/null; then return 0; fi
    path=${path%/*}
  done
  return 1
}

state_of_directory() {
  local entries
  if lacks_its_disk "$1"; then
    echo unmounted
  elif [ -f "$1/store/CURRENT" ]; then
    echo stamped
  elif [[ $(stat -- "$1" 2>&1) == *'No such file or directory' ]]; then
    # Anywhere else, it may be the mount point of a disk that this system has not heard of.
    if [[ $1 == /var/lib/gabion || $1 == /var/lib/gabion/* ]]; then echo empty; else echo missing; fi
  elif ! entries=$(ls -A --ignore=lost+found --ignore=store -- "$1/"); then
    echo unreadable
  elif [ -n "$entries" ]; then
    echo occupied
  else
    echo empty
  fi
}

# A mount whose cluster is away would block whatever touches it.
state_of_mountpoint() {
  case $(findmnt --nocanonicalize --noheadings --output FSTYPE --mountpoint "$1" | tail -n 1) in
    fuse.gabion) echo usable ;;
    '') if [ -e "$1" ] && [ -n "$(ls -A -- "$1")" ]; then echo occupied; else echo usable; fi ;;
    *) echo occupied ;;
  esac
}

describe_folder() {
  printf '{"name":"%s","kind":%s,"cluster":%s,"directories":[%s],"addresses":[%s]}\n' \
    "$(basename "$(dirname "$1")")" "$(values kind "$1")" "$(values id "$1")" \
    "$(values directory "$1" | listed)" "$(values address <(sed '/^\[cluster\]/,$d' "$1") | listed)"
}

version=$(dpkg-query --show --showformat='${db:Status-Status} ${Version}\n' gabion 2>/dev/null | sed -n 's/^installed //p') || true
kept=/var/cache/gabion/gabion.deb
if [ ! -f "$kept" ] || [ "$(dpkg-deb --field "$kept" Version)" != "$version" ]; then kept=; fi
mount_key=/etc/gabion/mount/secret.key

cat <<JSON
{
  "systemd": $(truth test -d /run/systemd/system),
  "unresolved": [$(for host in "${server_hosts[@]}"; do getent ahosts "$host" >/dev/null || echo "\"$host\""; done | listed)],
  "version": "$version",
  "package": "$(digest "$kept")",
  "seed": "$(digest /etc/gabion/cluster.seed)",
  "founded": $(truth test -e /etc/gabion/cluster.founded),
  "folders": [$(for file in /etc/gabion/*/settings.toml; do describe_folder "$file"; done | listed)],
  "mount_key": "$(if [ -f "$mount_key" ]; then sed -n 's/^public //p' "$mount_key"; fi)",
  "mountpoint": "$(if [ -n "$1" ]; then state_of_mountpoint "$1"; fi)",
  "directories": [$(for directory in "${@:2}"; do echo "\"$(state_of_directory "$directory")\""; done | listed)]
}
JSON
