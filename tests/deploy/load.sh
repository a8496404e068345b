#!/bin/bash
# Appends numbered records to one file until /run/load.stop exists, in turn through a descriptor that stays open and
# through new ones. It also reads and makes files. Writes the count of records to /run/load.result, or "failed".
#
#   load.sh NAME MOUNTPOINT
set -eu
outcome=failed
trap 'echo "$outcome" >/run/load.result' EXIT

folder=$2/load
echo "kept by $1" >"$folder/$1.open"
exec 3>>"$folder/records" 4<"$folder/$1.open"
rm "$folder/$1.open"

count=0
until [ -e /run/load.stop ]; do
  for _ in {1..5}; do echo "$1 $((++count))" >&3; done
  echo "$1 $((++count))" >>"$folder/records"
  echo "$count" >"$folder/$1.latest"
  read -r latest <"$folder/$1.latest"
  [ "$latest" = "$count" ]
  sleep 0.1
done

read -r kept <&4
[ "$kept" = "kept by $1" ]
exec 3>&- 4<&-
outcome=$count
