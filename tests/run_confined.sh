#!/bin/sh
# run_confined.sh BUILD user|container PROGRAM...: runs test programs under confine.c. The user that
# they become may be unable to enter the checkout, so they run from a copy of what they need.
set -eu

build=$1 mode=$2
shift 2
case $build in /* | *..*) echo "run_confined.sh: BUILD must lie within the checkout" >&2; exit 2 ;; esac

copy=$(mktemp -d "${SPILLWAY_TEST_DIR:-/var/tmp}/spillway-confined.XXXXXX")
trap 'rm -rf "$copy"' EXIT
trap 'exit 1' HUP INT TERM

cp -R --parents bench contrib docs tests/run.sh "$copy"
helpers=$(find "$build/tests" -type f -perm -u+x ! -name 'test_*' ! -name '*-on-gpu')
for program in "$@" "$build/spillway" "$build/libspillway.so.1" $helpers; do
    mkdir -p "$copy/$(dirname "$program")"
    strip --strip-debug -o "$copy/$program" "$program"
done
chmod -R a+rX "$copy"
mkdir -m 1777 "$copy/tmp"

confine=$(realpath "$build/tests/confine")
cd "$copy"
echo "Confined as $mode:"
env -u SPILLWAY_DATA HOME="$copy/tmp" TMPDIR="$copy/tmp" SPILLWAY_TEST_DIR="$copy/tmp" \
    "$confine" "$mode" tests/run.sh "$@"
