#!/bin/sh
# Runs each test program given, and fails at the end if any did.
failed=
for program in "$@"; do
    echo "=== $program"
    timeout 600 "$program" || failed="$failed $program"
done
[ -z "$failed" ] || { echo "FAILED:$failed"; exit 1; }
echo "All $# test programs passed."
