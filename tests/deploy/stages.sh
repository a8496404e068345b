# shellcheck shell=bash
# shellcheck disable=SC2016,SC2154 # jq and the hosts' shells expand their own variables, and the other files set the rest
# The stages of the deployment test. Each needs the hosts as the stage before it has left them.

readonly FIRST_HOSTS=(store1 store2 store3 app1)

stage_hosts() {
  remove_hosts
  find "$WORK" -mindepth 1 -delete
  mkdir "$WORK/logs"
  build_image
  fill_repository "$OLD" "$NEW"
  create_network
  for host in "${FIRST_HOSTS[@]}"; do install_system "$host"; done
  power_on "${FIRST_HOSTS[@]}"
  write_inventory
}

stage_refusals() {
  refused_with '.masters = .metamasters | del(.metamasters)' 'The group metamasters has 0 hosts'
  refused_with '.chunkservers.hosts |= (del(.store3) | .store1 = {gabion_disk_prot: 1, gabion_disks: "/srv/a"}
      | .store2 = {gabion_disks: ["srv/a", "/srv/$HOME"], gabion_address: "store2:7400", gabion_tuning: {copies: 2}})' \
    'gabion_disk_prot is no setting' 'Give a list of directories' 'Give an absolute path' 'Ansible would expand' \
    'without a port' '3 copies need as many chunk servers' 'All masters need the same'
  refused_with '.chunkservers.hosts.store1 = {gabion_disks: ["/srv/a", "/srv/a/b"], gabion_disk_port: 7400, gabion_name: "store2"}' \
    '/srv/a/b lies inside /srv/a' '7400 would be used twice' 'have the same gabion_name'
  refused_with 'del(.metamasters.hosts.store2) | .mounts.hosts.app1.gabion_mountpoint = "/usr"
      | .chunkservers.hosts.store1 = {gabion_disks: ["/etc", "/srv/absent"], gabion_address: "unknown.invalid"}' \
    'A new cluster has 1, 3 or 5 masters, not 2' 'would hide what is in /usr' '/etc holds files' \
    '/srv/absent does not exist' 'app1 cannot resolve unknown.invalid'
  refused_with '.chunkservers.hosts.store4 = {}' 'store4 cannot be reached'
  refused 'created only if every host is reached' site.yml --limit store1
  refused 'Only site.yml creates one' add-server.yml
  for host in "${FIRST_HOSTS[@]}"; do
    on "$host" test ! -e /etc/gabion -a ! -e /var/cache/gabion || fail "a refused run has changed $host"
  done
}

page() { ip netns exec "$CONTROLLER" curl --silent --max-time 20 --noproxy '*' --cacert "$WORK/page.crt" "$@"; }

stage_create() {
  # The first run is cut off once a master is stamped. The second must finish that cluster, and not make another.
  next_log interrupted
  (become_playbook site.yml -e "gabion_package=$OLD" -vvv --diff) >"$log" 2>&1 &
  local playbook=$! seed token
  until [ -e "$(root_of store1)/var/lib/gabion/master/store" ]; do
    kill -0 "$playbook" 2>/dev/null || fail "the first run has ended: $(tail -n 40 "$log" | cut -c 1-2000)"
    sleep 0.05
  done
  kill "$playbook" && { wait "$playbook" || true; }
  seed=$(on store1 sha256sum /etc/gabion/cluster.seed)
  play site.yml -vvv --diff
  same "the seed" "$(on store3 sha256sum /etc/gabion/cluster.seed)" "$seed"
  status_is '[.health, (.masters | length), (.disks | length)]' '["ok",3,4]'

  write_files
  on store1 sh -ec 'cd "$1/files"; sha256sum --check --quiet' sh "$STORE_MOUNT" <"$WORK/checksums"
  on app1 sh -c "echo news >'$MOUNT/published/a b/today'"
  same "what the limited mount shows" "$(on store3 sh -c "ls $MOUNT; cat $MOUNT/today")" $'today\nnews'
  ! on store3 gabion mkdir /x --config /etc/gabion/mount/settings.toml 2>/dev/null || fail "a read-only key has written"
  same "the keys in force" "$(keys_of_mounts)" 'app1-mount-1 store1-mount-1 store3-mount-1'
  same "the mount's key" "$(on app1 stat --format '%U %a' /etc/gabion/mount/secret.key)" 'root 600'
  same "what a host that only mounts has" "$(on app1 ls /etc/gabion)" mount

  said 'https://192.0.2.12:7480/'
  on store2 cat /etc/gabion/store2-{master,chunks}/http.crt >"$WORK/page.crt"
  token=$(on store1 cat /etc/gabion/store1-master/http.token)
  same "the page without the token" "$(page -o /dev/null -w '%{http_code}' https://192.0.2.12:7480/)" 401
  same "the page's health" "$(page --user "any:$token" https://192.0.2.12:7480/status.json | jq -r .health)" ok
  same "the metrics" "$(page -o /dev/null -w '%{http_code}' --oauth2-bearer "$token" https://192.0.2.12:7481/metrics)" 200
  no_secret_was_logged
}

stage_again() {
  local before
  before=$(processes '*' "${FIRST_HOSTS[@]}")
  play site.yml
  changed_nothing
  play site.yml --limit app1
  changed_nothing
  refused_with '.chunkservers.hosts.store2.gabion_disks |= reverse' 'would move to'
  refused_with 'del(.metamasters.hosts.store1) | .mounts.hosts.app1.gabion_mount_read_only = true
      | .metamasters.hosts.store2.gabion_master_directory = "/var/lib/gabion/elsewhere"' \
    'The cluster has store1-master' 'cannot spare one' 'has other limits' 'has its data in /var/lib/gabion/master'

  ip -n gabion-test-app1 route add prohibit 192.0.2.12
  refused 'cannot connect to 192.0.2.12:7401' site.yml --limit app1,store2
  ip -n gabion-test-app1 route delete prohibit 192.0.2.12
  same "what runs" "$(processes '*' "${FIRST_HOSTS[@]}")" "$before"
}

mount_has_tried() { on app1 journalctl --boot --unit=gabion-mount --grep 'gabion: ' >/dev/null; }

stage_reboot() {
  for host in "${FIRST_HOSTS[@]}"; do on "$host" systemd-run --quiet --on-active=1 --timer-property=AccuracySec=10ms systemctl reboot; done
  for host in "${FIRST_HOSTS[@]}"; do await_off "$host"; done
  power_on app1
  eventually 60 mount_has_tried
  same "the boot without the cluster" "$(on app1 systemctl is-active multi-user.target)" active
  ! on app1 touch "$MOUNT/stray" 2>/dev/null || fail "the bare mount point took a file"
  power_on store1 store2 store3
  for host in app1 store1 store3; do eventually 90 is_mounted "$host"; done
  files_are_intact
}

stage_upgrade() {
  local version servers mounts
  version=$(dpkg-deb --field "$NEW" Version)
  start_load
  mounts=$(processes mount.service app1 store1)

  on store3 systemctl stop gabion-metamaster@store3-master
  servers=$(processes '*' store1 store2)
  next_log unsafe-upgrade
  ! (become_playbook upgrade.yml --limit store1,store2 "${new_package[@]}" -e gabion_wait_seconds=2) >"$log" 2>&1 ||
    fail "the upgrade went on without a spare master"
  said 'It is not safe to stop store1-master'
  same "what runs" "$(processes '*' store1 store2)" "$servers"
  on store3 systemctl start gabion-metamaster@store3-master

  play upgrade.yml "${new_package[@]}" -e gabion_remount=true
  said 'The mount on app1 goes on with its older program'
  said "It is mounted on store3:$MOUNT"
  same "the mounts in use" "$(processes mount.service app1 store1)" "$mounts"
  load_lost_nothing
  status_is '[.masters[], .disks[] | .version] | unique' "[\"$version\"]"
  for process in $(processes '*' store3 | sed -n 's/^MainPID=//p'); do
    same "the program of $process on store3" "$(on store3 "/proc/$process/exe" --version)" "gabion $version"
  done
  same "the package on app1" "$(on app1 gabion --version)" "gabion $version"
  files_are_intact
}

# Each call offers the disk a new chunk.
takes_replicas() {
  on app1 sh -c "head -c 2M /dev/urandom >\$(mktemp -p $MOUNT)"
  admin status --json | jq -e --arg at "$1" 'any(.disks[]; .address == $at and .replicas > 0)' >/dev/null
}

stage_disk() {
  eventually 60 takes_replicas 192.0.2.12:7402
  start_load
  on store2 find "$DISK_B" -mindepth 1 -delete
  on store2 umount --lazy "$DISK_B"
  local dead
  dead=$(jq --null-input --compact-output --arg disk "$DISK_B" '{gabion_host: "store2", gabion_disk: $disk}')
  refused 'that is not mounted' replace-disk.yml -e "$dead"
  on store2 sh -ec 'mv /disks/b /disks/dead; mkdir /disks/b; mount "$1"' sh "$DISK_B"
  refused 'If it is lost, run replace-disk.yml' site.yml
  same "what the refused runs left on the new disk" "$(on store2 ls -A "$DISK_B")" ''

  play replace-disk.yml -e "$dead"
  load_lost_nothing
  files_are_intact
  status_is '[.health, [.disks[].up]]' '["ok",[true,true,true,true]]'
  eventually 60 takes_replicas 192.0.2.12:7402
}

stage_host() {
  start_load
  erase_system store3
  erase_disks store3
  install_system store3
  power_on store3
  refused 'If it is lost, run replace-host.yml' site.yml
  play replace-host.yml -e gabion_host=store3 -vvv --diff
  load_lost_nothing
  files_are_intact
  same "the package on the new host" "$(on store3 gabion --version)" "$(on store1 gabion --version)"
  same "the new host's mount" "$(on store3 cat "$MOUNT/today")" news
  same "the keys in force" "$(keys_of_mounts)" 'app1-mount-1 store1-mount-1 store3-mount-2'
  no_secret_was_logged

  # Only with the new master's vote and the new disk's replicas can the cluster do without another host.
  cut_power store2
  on app1 sh -c "echo written >$MOUNT/without-store2" || fail "the cluster does not work without store2"
  power_on store2
  files_are_intact
}

stage_add() {
  install_system store4
  power_on store4
  edit_inventory --arg b "$DISK_B" \
    '.metamasters.hosts.store4 = {} | .chunkservers.hosts.store4 = {} | .chunkservers.hosts.store3.gabion_disks += [$b]'
  start_load
  play add-server.yml
  load_lost_nothing
  status_is '[.health, [.masters[].voting], [.disks[].up]]' '["ok",[true,true,true,true],[true,true,true,true,true,true]]'
  on app1 grep -q store4-master /etc/gabion/mount/settings.toml || fail "app1 does not know the new master"
  files_are_intact
}

stage_remove() {
  refused 'Take store2 out of a group' remove-server.yml -e gabion_host=store2
  edit_inventory '.retired.hosts.store2 = {} | del(.metamasters.hosts.store2, .chunkservers.hosts.store2)'
  start_load
  play remove-server.yml -e gabion_host=store2
  load_lost_nothing
  status_is '[.health, [.masters[].name], [.disks[].server]]' \
    '["ok",["store1-master","store3-master","store4-master"],["store1-chunks","store3-chunks","store3-chunks","store4-chunks"]]'
  same "what is left in /etc/gabion of store2" "$(on store2 ls /etc/gabion)" ''
  same "what runs on store2" "$(on store2 systemctl list-units --no-legend --state=active 'gabion-*')" ''
  cut_power store2
  files_are_intact

  edit_inventory '.chunkservers.hosts.store3.gabion_disks[0] = null | del(.mounts.hosts.store3)'
  play remove-server.yml -e gabion_host=store3
  status_is '[.disks[] | select(.server == "store3-chunks") | .address]' '["[2001:db8::13]:7402"]'
  ! is_mounted store3 || fail "store3 still has its mount"
  same "the keys in force" "$(keys_of_mounts)" 'app1-mount-1 store1-mount-1'
  files_are_intact
}

# One of only three hosts goes for good, so its replicas have nowhere to go until its successor is there.
stage_dead-host() {
  erase_system store2
  erase_disks store2
  install_system store2
  power_on store2
  edit_inventory 'del(.retired) | (.metamasters.hosts, .chunkservers.hosts) |= (del(.store4) | .store2 = {})'
  refused 'have nowhere to go' remove-server.yml -e gabion_host=store4
  start_load
  cut_power store4
  play remove-server.yml -e gabion_host=store4
  load_lost_nothing
  status_is '[.health, ([.masters[].name] | sort), [.disks[].server]]' \
    '["ok",["store1-master","store2-master","store3-master"],["store1-chunks","store2-chunks","store3-chunks"]]'
  files_are_intact
}

stage_masters-lost() {
  local masters
  mapfile -t masters < <(members .metamasters)
  for host in "${masters[@]}"; do on "$host" sh -ec 'systemctl stop "gabion-metamaster@*"; mv /var/lib/gabion/master /var/lib/gabion/away'; done
  refused 'No master leads' replace-host.yml -e gabion_host=store1
  for host in "${masters[@]}"; do on "$host" mv /etc/gabion /etc/gabion.away; done
  on app1 mv /etc/gabion /etc/gabion.away
  refused 'No new cluster is created over an old one' site.yml

  for host in "${masters[@]}" app1; do on "$host" mv /etc/gabion.away /etc/gabion; done
  for host in "${masters[@]}"; do on "$host" mv /var/lib/gabion/away /var/lib/gabion/master; done
  play site.yml
  files_are_intact
}
