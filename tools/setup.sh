#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing: those for building and testing, and
# any named as arguments. It needs root or sudo only if something is.
set -eu

wanted="gcc libc6-dev binutils liburing-dev libnuma-dev libxxhash-dev libinih-dev libjansson-dev
    libblkid-dev libcmocka-dev $*"

if ! command -v dpkg-query >/dev/null; then
    echo "setup: this is not Debian or Ubuntu; install the equivalents of:" $wanted >&2
    exit 1
fi

missing=
for package in $wanted; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q ' ok installed$' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "setup: installing$missing"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
# One unreachable source fails the update, though the others may have all that is needed.
$as_root apt-get update -qq || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
