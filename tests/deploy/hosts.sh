# shellcheck shell=bash
# Hosts for the deployment test: containers of Debian 12 with systemd and sshd. Each has a network namespace, joined to
# a bridge in the controller's. None of these namespaces has a way out.

readonly CACHE=/var/cache/gabion-test-deployment
readonly IMAGE=$CACHE/image
readonly WORK=/var/tmp/gabion-test-deployment
readonly CONTROLLER=gabion-test-controller
readonly -A NUMBER=([store1]=11 [store2]=12 [store3]=13 [store4]=14 [app1]=21)

# The second disk of a host lies outside the directories that the units may write, and has a name that needs quoting.
readonly DISK_A=/srv/disk1
readonly DISK_B="/data/it's \"disk\" 100% é"

fail() { echo "test-deployment: $*" >&2 && exit 1; }

build_image() {
  [ ! -d "$IMAGE" ] || return 0
  rm -rf --one-file-system "$IMAGE.new"
  bootstrap_debian "$IMAGE.new" --include=systemd,systemd-sysv,dbus,openssh-server,python3,sudo,iproute2
  mv "$IMAGE.new" "$IMAGE"
}

# What the packages depend on and the image lacks, as a repository that the hosts read from a folder.
fill_repository() {
  mkdir -p "$CACHE/repository/partial"
  for package in "$@"; do
    apt-get -qq -o Dir::State::status="$IMAGE/var/lib/dpkg/status" -o Dir::Cache::archives="$CACHE/repository" \
      -o Dir::Cache::pkgcache= -o Debug::NoLocking=true install --download-only --no-install-recommends "$package"
  done
  (cd "$CACHE/repository" && dpkg-scanpackages . >Packages 2>/dev/null)
}

create_network() {
  ip netns add "$CONTROLLER"
  ip -n "$CONTROLLER" link add bridge0 up type bridge
  ip -n "$CONTROLLER" address add 192.0.2.1/24 dev bridge0
  ssh-keygen -q -t ed25519 -N '' -f "$WORK/ssh-key"
  echo "* $(cat "$IMAGE/etc/ssh/ssh_host_ed25519_key.pub")" >"$WORK/known_hosts"
  for host in "${!NUMBER[@]}"; do
    ip netns add "gabion-test-$host"
    ip -n "$CONTROLLER" link add "$host" up master bridge0 type veth peer name eth0 netns "gabion-test-$host"
    ip -n "gabion-test-$host" -batch - <<END
link set lo up
link set eth0 up
address add 192.0.2.${NUMBER[$host]}/24 dev eth0
address add 2001:db8::${NUMBER[$host]}/64 dev eth0 nodad
END
    printf 'Host %s\n  HostName 192.0.2.%s\n' "$host" "${NUMBER[$host]}"
  done >"$WORK/ssh_config"
  cat >>"$WORK/ssh_config" <<END
Host *
  User operator1
  IdentityFile $WORK/ssh-key
  UserKnownHostsFile $WORK/known_hosts
  BatchMode yes
  ConnectTimeout 10
  ControlMaster auto
  ControlPersist 10m
  ControlPath $WORK/%h.ssh
END
}

root_of() { echo "$WORK/$1/root"; }

# A newly installed system. Its two disks stay as they are, if it had any.
install_system() {
  local host=$1 root other
  root=$(root_of "$host")
  mkdir -p "$root" "$WORK/$host"/{upper,overlay,disks/a,disks/b}
  mount -t overlay overlay -o "lowerdir=$IMAGE,upperdir=$WORK/$host/upper,workdir=$WORK/$host/overlay" "$root"
  echo "$host" >"$root/etc/hostname"
  systemd-id128 new >"$root/etc/machine-id"
  # As Debian's installer does, the host's own name is on loopback.
  printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$host" >"$root/etc/hosts"
  for other in "${!NUMBER[@]}"; do
    [ "$other" = "$host" ] || echo "192.0.2.${NUMBER[$other]} $other" >>"$root/etc/hosts"
  done
  echo 'deb [trusted=yes] file:/repository ./' >"$root/etc/apt/sources.list"
  : >"$root/etc/resolv.conf"
  echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsynced"
  systemctl --quiet --root "$root" mask apt-daily.timer apt-daily-upgrade.timer console-getty.service

  chroot "$root" useradd --create-home --shell /bin/bash --password '*' operator1
  install -D -m 0644 "$WORK/ssh-key.pub" "$root/home/operator1/.ssh/authorized_keys"
  echo 'operator1 ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/operator1"

  mkdir -p "$root$DISK_A" "$root$DISK_B"
  printf '/disks/a %s none bind 0 0\n/disks/b %s none bind 0 0\n' "$DISK_A" "${DISK_B// /\\040}" >"$root/etc/fstab"
}

# Field 22 is when the process began, which tells it from a later one with the same id.
identity_of() { cut -d ' ' -f 1,22 "/proc/$1/stat" 2>/dev/null; }

is_off() {
  local process began
  [ -f "$WORK/$1/process" ] || return 0
  read -r process began <"$WORK/$1/process"
  [ "$(identity_of "$process")" != "$process $began" ] || grep -qs '^State:.*zombie' "/proc/$process/status"
}

# on HOST COMMAND...     as root, with each argument as it is
on() { timeout 120 ip netns exec "$CONTROLLER" ssh -F "$WORK/ssh_config" "$1" "sudo $(printf '%q ' "${@:2}")" 9>&-; }

answers() { on "$1" true </dev/null 2>/dev/null; }

hang_up() { ssh -F "$WORK/ssh_config" -O exit "$1" 2>/dev/null || true; }

power_on() {
  local host
  for host in "$@"; do
    (
      enter_cgroups "gabion-test-$host"
      exec setsid systemd-nspawn --quiet --boot --directory "$(root_of "$host")" --machine "gabion-test-$host" \
        --hostname "$host" --register=no --keep-unit --console=read-only --link-journal=no --resolv-conf=off \
        --network-namespace-path "/run/netns/gabion-test-$host" \
        --bind /dev/fuse --bind "$WORK/$host/disks:/disks" --bind-ro "$CACHE/repository:/repository"
    ) </dev/null >>"$WORK/$host/console" 2>&1 9>&- &
    identity_of $! >"$WORK/$host/process"
    disown
  done
  for host in "$@"; do eventually 120 answers "$host"; done
}

await_off() {
  eventually 150 is_off "$1"
  hang_up "$1"
  remove_cgroups "gabion-test-$1"
}

# Ends the container's first process, and with it all the others.
cut_power() {
  local process
  if ! is_off "$1"; then
    read -r process _ <"$WORK/$1/process"
    xargs --no-run-if-empty kill -KILL <"/proc/$process/task/$process/children"
  fi
  await_off "$1"
}

erase_system() {
  cut_power "$1"
  if mountpoint -q "$(root_of "$1")"; then umount "$(root_of "$1")"; fi
  # A mount leaves its bare directory immutable.
  [ ! -d "$WORK/$1/upper/mnt" ] || chattr -R -i "$WORK/$1/upper/mnt"
  rm -rf --one-file-system "${WORK:?}/$1"/{upper,overlay}
}

erase_disks() { rm -rf --one-file-system "${WORK:?}/$1/disks"; }

remove_hosts() {
  local name
  for name in "${!NUMBER[@]}"; do erase_system "$name" && erase_disks "$name"; done
  for name in "${!NUMBER[@]}" controller; do
    [ ! -e "/run/netns/gabion-test-$name" ] || ip netns delete "gabion-test-$name"
  done
}
