#!/usr/bin/env bash
# Installs a build to a scratch prefix, and uses it from there as an outside project would.
#
#   tests/package/install_test.sh BUILD_FOLDER
set -euo pipefail
# shellcheck source=tests/package/checks.sh
. "$(dirname "$0")/checks.sh"

readonly build=$1
folder=$(mktemp -d /var/tmp/gabion-install-XXXXXX)
prefix="$folder/a prefix"
exec {guard}> >(exec "$(dirname "$0")/../support/cluster/guard.sh" "$folder" 150)
readonly guard_process=$!
trap 'exec {guard}>&-; wait $guard_process' EXIT

functions_of() { nm --demangle --defined-only "$@" | sed -n 's/^[0-9a-f]* T //p' | sort -u; }

# What the facade defines outside its own namespace and its Impl classes is what the public headers declare.
check_exports() {
  local public exported
  public=$({ functions_of "$build/libclient/libgabion_client.a" && echo 'gabion::to_errno(gabion::Errc)'; } |
    grep -Ev '^gabion::(facade|[A-Za-z]+::Impl)::' | sort)
  exported=$(nm --demangle --defined-only --dynamic "$prefix/lib/libgabion.so" | cut -d ' ' -f 3- | sort -u)
  diff <(echo "$public") <(echo "$exported") || fail "packaging/library/exports.map does not match the public interface"
}

cmake --install "$build" --prefix "$prefix" >/dev/null
PATH=$prefix/bin:$PATH
expect "the version" "$(gabion --version)" "gabion $(cat "$build/version.txt")"
expect "the fstab helper" "$(realpath "$prefix/sbin/mount.fuse.gabion")" "$(realpath "$prefix/bin/gabion")"
grep -qF "ExecStart=\"$prefix/bin/gabion\" chunkserver " "$prefix/lib/systemd/system/gabion-chunkserver@.service" ||
  fail "the unit does not run the installed command"
check_exports
check_completion "$prefix"
check_manual "$(manual_page_in "$prefix")"

gabion local up "$folder/cluster" --masters 1 --chunkservers 1 --set copies=1 {guard}>&-
# shellcheck source=/dev/null
. "$folder/cluster/env"
check_example "$prefix" "$folder/example"
gabion local down "$folder/cluster"
