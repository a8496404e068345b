# shellcheck shell=bash
# For the scripts that test in containers. They define `fail`.

# eventually SECONDS COMMAND...
eventually() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    [ "$SECONDS" -lt "$deadline" ] || fail "still false after $1 s: ${*:2}"
    sleep 0.3
  done
}

# bootstrap_debian ROOT [DEBOOTSTRAP_OPTION ...] makes a minimal Debian 12, from the mirror that apt uses here.
bootstrap_debian() {
  local mirror log
  # shellcheck disable=SC2016 # apt expands the field itself
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort -u | head -n 1)
  [ -n "$mirror" ] || fail "apt has no Debian mirror; run apt-get update"
  log=$(timeout 1800 debootstrap --variant=minbase "${@:2}" bookworm "$1" "$mirror") || fail "debootstrap: $(tail <<<"$log")"
}

cgroups_named() { awk -v name="/$1" '$3 == "cgroup2" || $4 ~ /name=systemd/ { print $2 name }' /proc/self/mounts; }

# enter_cgroups NAME moves this subshell, because a container takes over the control group that it starts in.
enter_cgroups() {
  local cgroup
  for cgroup in $(cgroups_named "$1"); do mkdir -p "$cgroup" && echo "$BASHPID" >"$cgroup/cgroup.procs"; done
}

remove_cgroups() {
  local cgroup
  for cgroup in $(cgroups_named "$1"); do
    [ ! -d "$cgroup" ] || eventually 30 find "$cgroup" -depth -type d -delete
  done
}
