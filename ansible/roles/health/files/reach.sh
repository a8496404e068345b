#!/bin/bash
# Fails, and names them, if some of these addresses take no connection from this host.
#
#   reach.sh HOST:PORT...
set -euo pipefail

status=0
for address in "$@"; do
  host=${address%:*}
  # shellcheck disable=SC2016 # the inner shell expands these
  if ! timeout 10 bash -c 'exec 3<>"/dev/tcp/$1/$2"' bash "${host//[][]/}" "${address##*:}" 2>/dev/null; then
    echo "This host cannot connect to $address, though the server runs. Check the firewalls between them." >&2
    status=1
  fi
done
exit "$status"
