#!/usr/bin/env bash
# The stages of scripts/test-package, which run as root in a fresh Debian 12. /work holds gabion.deb, later.deb (the
# same with a higher version) and gabion.git.
#
#   inside.sh install|library|fetch|prepare_services|services
set -euo pipefail
# shellcheck source=tests/package/checks.sh
. "$(dirname "$0")/checks.sh"
cd /work

readonly units=(gabion-metamaster@master gabion-chunkserver@chunk)

apt_get() { DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o Dpkg::Use-Pty=0 --no-install-recommends "$@" >/dev/null; }

start_local_cluster() {
  gabion local up /work/cluster
  trap 'gabion local down /work/cluster && rm -r /work/cluster' EXIT
  # shellcheck source=/dev/null
  . /work/cluster/env
}

install() {
  apt_get update
  apt_get install ./gabion.deb
  expect "the version" "$(gabion --version)" "gabion $(dpkg-deb --field gabion.deb Version)"
  expect "the owner of /var/lib/gabion" "$(stat -c '%U %a' /var/lib/gabion)" "gabion 750"
  start_local_cluster
  echo hello >>cluster/mnt/log
  expect "a file from the mount" "$(gabion cat /log)" hello
}

library() {
  apt_get install g++ cmake ninja-build pkg-config man-db
  start_local_cluster
  check_example /usr /work/example
  check_completion /usr
  check_manual "$(manual_page_in /usr)"
  [[ $(man mount.gabion) == *"gabion node ok-to-stop"* ]] || fail "man does not show the page"
  expect "what man warns of" "$(man --warnings gabion 2>&1 >/dev/null)" ""
}

configure_fetching() {
  cmake -S /usr/share/doc/gabion/examples -B fetching -DCMAKE_CXX_COMPILER=g++ \
    -DGABION_GIT_URL=file:///work/gabion.git -DGABION_GIT_TAG=tested
}

fetch() {
  apt_get install git make
  local refusal commands
  if refusal=$(configure_fetching 2>&1); then fail "FetchContent accepts a machine with g++ 12 alone"; fi
  [[ $refusal == *"need clang 19"* ]] || fail "FetchContent without clang 19 says: $refusal"

  fetching/_deps/gabion-src/scripts/install-deps library
  expect "the servers' headers here" "$(find /usr/include -name raft.h -o -name rocksdb -o -name fuse3)" ""
  configure_fetching
  cmake --build fetching
  commands=$(cat fetching/CMakeFiles/append_and_follow.dir/{flags.make,link.txt})
  [[ $commands == *g++* && ! $commands =~ -Werror|-O2|-fPIC|mold ]] || fail "the project that fetches is built with: $commands"
  [[ $(ldd fetching/append_and_follow) == */work/fetching/*/libgabion.so* ]] || fail "the example uses the installed library"
  expect_client_alone fetching/append_and_follow
  start_local_cluster
  expect_appends fetching/append_and_follow /by-fetching
}

prepare_services() { apt_get install systemd systemd-sysv dbus; }

# The master's directory is below /var/lib/gabion, and the disk's is where only a drop-in lets it write.
create_cluster() {
  gabion init cluster plan --master master=127.0.0.1:7400 --chunkserver chunk=127.0.0.1:7401 --set copies=1 >/dev/null
  mv plan/* /etc/gabion/
  sed -i 's|^directory = .*|directory = "/var/lib/gabion/master"|' /etc/gabion/master/settings.toml
  sed -i 's|^directory = .*|directory = "/opt/disk"|' /etc/gabion/chunk/settings.toml
  mkdir /opt/disk
  chown -R gabion: /opt/disk /etc/gabion/{master,chunk}
  for server in master chunk; do runuser -u gabion -- gabion init server /etc/gabion/$server/settings.toml; done
  mkdir /etc/systemd/system/gabion-chunkserver@chunk.service.d
  printf '[Service]\nReadWritePaths=-/opt/disk\n' >/etc/systemd/system/gabion-chunkserver@chunk.service.d/disk.conf
  systemctl daemon-reload
}

process_of() { systemctl show --value --property MainPID "$@"; }

await_health() { gabion status --wait 60 --config /etc/gabion/admin/settings.toml >/dev/null; }

check_units() {
  local unit process
  ! systemctl start gabion-metamaster@missing 2>/dev/null || fail "a server starts without settings"
  systemctl enable --quiet --now "${units[@]}"
  await_health
  for unit in "${units[@]}"; do
    expect "what systemd finds in $unit" "$(systemd-analyze verify "$unit.service" 2>&1)" ""
    systemd-analyze security --threshold 20 "$unit" | tail -n 1
    process=$(process_of "$unit")
    expect "the user of $unit" "$(stat -c %U "/proc/$process")" gabion
    [[ $(nsenter --mount --target "$process" touch /opt/other 2>&1) == *Read-only* ]] || fail "$unit can write to /opt"
    [ -n "$(find "/proc/$process/fd" -lname '*io_uring*')" ] || fail "$unit runs without io_uring"
    kill -KILL "$process"
    while [[ $(process_of "$unit") =~ ^(0|$process)$ ]]; do sleep 0.1; done
  done
  await_health
}

check_fstab() {
  mkdir /mnt/{first,second}
  cat >>/etc/fstab <<END
/etc/gabion/client/settings.toml /mnt/first fuse.gabion _netdev,allow_other 0 0
/etc/gabion/client/settings.toml /mnt/second gabion _netdev,nofail 0 0
END
  systemctl daemon-reload
  systemctl start mnt-first.mount
  mount /mnt/second
  mount --all
  expect "the mounts" "$(findmnt --noheadings --list --types fuse.gabion --output TARGET | paste -sd ' ')" "/mnt/first /mnt/second"
  echo before >>/mnt/first/log
  expect "the file on the second mount" "$(cat /mnt/second/log)" before
  umount /mnt/second
}

check_upgrade() {
  local processes log
  processes=$(process_of "${units[@]}")
  exec {log}>>/mnt/first/log
  dpkg --install later.deb >/dev/null
  echo after >&"$log"
  exec {log}>&-
  expect "the servers after an upgrade" "$(process_of "${units[@]}")" "$processes"
  expect "the file after an upgrade" "$(paste -sd ' ' /mnt/first/log)" "before after"
  systemctl stop mnt-first.mount
}

stored() { find /etc/gabion /var/lib/gabion /opt/disk -type f -exec sha256sum {} + | sort; }

check_removal() {
  local before
  dpkg --remove gabion >/dev/null
  ! systemctl is-active --quiet "${units[@]}" || fail "a server outlives the package"
  before=$(stored)
  dpkg --purge gabion >/dev/null
  expect "the data after a purge" "$(stored)" "$before"
  expect "what a purge leaves" "$(find /usr /etc/systemd/system/*.wants -iname '*gabion*')" ""

  dpkg --install gabion.deb >/dev/null
  ! systemctl is-active --quiet "${units[@]}" || fail "installing starts a server"
  systemctl start "${units[@]}"
  await_health
  expect "the file after a purge" "$(gabion cat /log --config /etc/gabion/client/settings.toml | paste -sd ' ')" "before after"
}

services() {
  create_cluster
  check_units
  check_fstab
  check_upgrade
  check_removal
}

"$1"
