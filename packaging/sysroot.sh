#!/bin/sh
# sysroot.sh ARCHITECTURE FOLDER: unpacks the libraries that Spillway needs, as Debian builds them for
# another architecture such as arm64. Apt keeps its state in FOLDER, so the system stays as it is.
set -eu

mkdir -p "$2/apt/lists/partial"
cd "$2/apt"
set -- -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o Dir::State="$PWD" \
    -o Dir::State::status=/dev/null -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)"

# One unreachable source fails the update, though the others may have all that is needed.
apt-get "$@" update || true
apt-get "$@" download liburing-dev liburing2 libnuma-dev libnuma1 libxxhash-dev libxxhash0 \
    libinih-dev libinih1 libjansson-dev libjansson4 libblkid-dev libblkid1
for package in *.deb; do
    dpkg-deb --extract "$package" ..
done
cd .. && rm -r apt
