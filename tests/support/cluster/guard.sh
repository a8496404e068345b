#!/usr/bin/env bash
# Cleans up after a test, from outside it, once standard input closes.
#
#   guard.sh FOLDER SECONDS
#
# A test that takes longer than SECONDS has its mounts and servers taken away, so that a call that hangs fails.
set -u
shopt -s nullglob
readonly folder=$1 limit=$2 test=$PPID

mounts() { cut -d ' ' -f 5 /proc/self/mountinfo | grep -F "$folder/"; }

# Only root can force an unmount. For others, it is the death of the mount's process that frees its callers.
unmount_all() {
  local mount
  for mount in $(mounts); do
    timeout 10 umount --force --lazy --no-canonicalize "$mount" 2>/dev/null || timeout 10 fusermount3 -uzq "$mount"
  done
}

# The command line shows that an id has not passed to somebody else's process.
is_ours() { grep -qaF "$folder/" "/proc/$1/cmdline" 2>/dev/null; }

kill_all() {
  local file pid
  for file in "$folder"/*/pid "$folder"/*/*/pid; do
    pid=$(cat "$file")
    while is_ours "$pid" && kill -KILL "$pid"; do sleep 0.02; done
  done
}

test_ends_within() {
  read -r -t "$1"
  [ $? -le 128 ]
}

if ! test_ends_within "$limit"; then
  echo "guard: the test has run for $limit s; ending its mounts and servers" >&2
  unmount_all
  kill_all
  if ! test_ends_within 20; then
    tail -n 50 "$folder"/*/log "$folder"/*/*/log </dev/null >&2
    kill -KILL "$test"
  fi
fi
unmount_all
kill_all
rm -rf --one-file-system "$folder"
