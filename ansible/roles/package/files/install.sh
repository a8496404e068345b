#!/bin/bash
# Installs a package, and then keeps its file, for hosts that join later. The one before stays too, for going back.
#
#   install.sh PACKAGE KEPT
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

# Standard input is this script.
apt_get() { apt-get --quiet --yes -o DPkg::Lock::Timeout=300 "$@" </dev/null; }

[ "$(dpkg-deb --field "$1" Package)" = gabion ] || { echo "$1 is not the package gabion" >&2 && exit 1; }
mv -- "$1" "$2.new.deb"
apt_get update
apt_get install --no-install-recommends --reinstall --allow-downgrades "$2.new.deb"
[ ! -f "$2" ] || ln --force -- "$2" "${2%.deb}.previous.deb"
mv -- "$2.new.deb" "$2"
