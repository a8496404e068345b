# shellcheck shell=bash
# What the stages of the deployment test do and check, as an operator would.

readonly INVENTORY=$WORK/inventory.json
readonly MOUNT=/mnt/gabion
readonly STORE_MOUNT="/mnt/it's 100% \"shared\""

# store2 goes by an IPv4 address, store3 by an IPv6 one, and the others by name.
write_inventory() {
  jq --null-input --arg a "$DISK_A" --arg b "$DISK_B" --arg shared "$STORE_MOUNT" '{
    all: {vars: {gabion_wait_seconds: 120, gabion_tuning: {repair_delay: "10s"}}},
    metamasters: {hosts: {store1: {}, store2: {gabion_address: "192.0.2.12"}, store3: {gabion_address: "2001:db8::13"}}},
    chunkservers: {hosts: {store1: {}, store2: {gabion_disks: [$a, $b]}, store3: {gabion_disks: [$a]}}},
    mounts: {hosts: {app1: {}, store1: {gabion_mountpoint: $shared},
                     store3: {gabion_mount_directory: "/published/a b", gabion_mount_read_only: true}}}
  }' >"$INVENTORY"
}

edit_inventory() { jq "$@" "$INVENTORY" >"$INVENTORY.new" && mv "$INVENTORY.new" "$INVENTORY"; }

# Becomes ansible-playbook. Each run has a new home and working directory, so it can rely on nothing from the last.
become_playbook() {
  local home
  home=$(mktemp -d "$WORK/home-XXXXXX")
  cd "$home" || exit
  exec timeout 1200 ip netns exec "$CONTROLLER" env HOME="$home" ANSIBLE_HOME="$home" LC_ALL=C.UTF-8 \
    ANSIBLE_SSH_ARGS="-F $WORK/ssh_config" ansible-playbook -i "$INVENTORY" "$SOURCE/ansible/$1" "${@:2}" </dev/null 9>&-
}

next_log() { log=$WORK/logs/$(printf '%02d' "$(find "$WORK/logs" -type f | wc -l)")-${1%.yml}.log; }

# play PLAYBOOK [ARGUMENT]...     leaves the name of its output in $log
play() {
  next_log "$1"
  (become_playbook "$@") >"$log" 2>&1 || fail "$* failed. $log ends: $(tail -n 30 "$log" | cut -c 1-2000)"
}

said() { grep -qF -- "$1" "$log" || fail "$log does not say \"$1\". It ends: $(tail -n 20 "$log" | cut -c 1-2000)"; }

changed_nothing() {
  said 'changed=0'
  ! grep -E ' changed=[1-9]' "$log" || fail "that run was to change nothing; see $log"
}

# refused CAUSE PLAYBOOK [ARGUMENT]...
refused() {
  next_log "$2"
  if (become_playbook "${@:2}") >"$log" 2>&1; then fail "${*:2} was not refused for \"$1\"; see $log"; fi
  said "$1"
  changed_nothing
}

# refused_with EDIT CAUSE...     site.yml, with the inventory edited for this once
refused_with() {
  cp "$INVENTORY" "$INVENTORY.good"
  edit_inventory "$1"
  refused "$2" site.yml
  for cause in "${@:3}"; do said "$cause"; done
  mv "$INVENTORY.good" "$INVENTORY"
}

# same WHAT FOUND EXPECTED
same() { [ "$2" = "$3" ] || fail "$1 is \"$2\", and should be \"$3\""; }

members() { jq -r "[$1 | .hosts | keys[]] | unique[]" "$INVENTORY"; }

admin() { on "$(members .metamasters | head -n 1)" gabion "$@" --config /etc/gabion/admin/settings.toml; }

# status_is FILTER EXPECTED
status_is() { same "$1 of the status" "$(admin status --json | jq -c "$1")" "$2"; }

keys_of_mounts() {
  admin key list --json | jq -r '[.keys[] | select(.role == "client" and (.revoked | not)) | .name] | sort | join(" ")'
}

# The process of each of Gabion's units that match, on these hosts.
processes() {
  for host in "${@:2}"; do on "$host" systemctl show --property=Id,MainPID "gabion-$1"; done
}

is_mounted() { on "$1" grep -q ' fuse.gabion ' /proc/mounts; }

write_files() {
  on app1 sh -ec "mkdir $MOUNT/files; cd $MOUNT/files; for n in \$(seq 12); do head -c 1500k /dev/urandom >\$n; done"
  on app1 sh -ec "cd $MOUNT/files; sha256sum *" >"$WORK/checksums"
}

# fsck reads every replica, so a mount's cache cannot hide a loss.
files_are_intact() {
  on app1 sh -ec "cd $MOUNT/files; sha256sum --check --quiet" <"$WORK/checksums" || fail "the files have changed"
  admin status --wait 90 >/dev/null || fail "the cluster is not healthy"
  same "what fsck finds" "$(admin fsck --json | jq -c '[.files >= 12, .findings]')" '[true,[]]'
}

start_load() {
  on app1 sh -c "rm -rf $MOUNT/load && mkdir $MOUNT/load"
  for host in app1 store1; do
    on "$host" rm -f /run/load.stop /run/load.result
    on "$host" tee /run/load.sh <"$SOURCE/tests/deploy/load.sh" >/dev/null
  done
  on app1 systemd-run --quiet --collect --unit=load bash /run/load.sh app1 "$MOUNT"
  on store1 systemd-run --quiet --collect --unit=load bash /run/load.sh store1 "$STORE_MOUNT"
  for host in app1 store1; do eventually 30 on app1 grep -qs "^$host 1$" "$MOUNT/load/records"; done
}

load_lost_nothing() {
  local host count
  for host in app1 store1; do on "$host" touch /run/load.stop; done
  for host in app1 store1; do
    eventually 60 on "$host" test -s /run/load.result
    count=$(on "$host" cat /run/load.result)
    [[ $count =~ ^[1-9][0-9]*$ ]] || fail "a call failed on $host: $(on "$host" journalctl --unit=load --lines=5)"
    admin cat /load/records | sed -n "s/^$host //p" | cmp - <(seq "$count") || fail "the records of $host are not 1 to $count"
    echo "   $host appended $count records, and no call failed"
  done
}

# Each secret of the running hosts, as it is and as Ansible would encode its file.
secrets() {
  for host in $(members '.metamasters, .chunkservers, .mounts'); do
    on "$host" bash -s <<'END'
shopt -s nullglob
for file in /etc/gabion/*.seed /etc/gabion/*/{secret.key,http.token,http.key}; do
  case $file in
    *.token) cat "$file" ;;
    */http.key) sed -n 3p "$file" ;;
    *) sed -n 's/^secret //p' "$file" ;;
  esac
  base64 --wrap=0 "$file" && echo
done
END
  done
}

no_secret_was_logged() {
  secrets | sort -u >"$WORK/secrets"
  [ "$(grep -c '.\{32\}' "$WORK/secrets")" -ge 30 ] || fail "too few secrets were found to look for"
  ! grep -rlFf "$WORK/secrets" "$WORK/logs" "$WORK"/home-* || fail "those files on the controller hold a secret"
  for host in $(members '.metamasters, .chunkservers, .mounts'); do
    on "$host" journalctl --all --output=cat >"$WORK/$host/journal"
    ! grep -lFf "$WORK/secrets" "$WORK/$host/journal" || fail "the journal of $host holds a secret"
  done
}
