#!/bin/sh
# Runs the test programs given, TEST_JOBS (2) at a time, and fails at the end if any did. Each one's
# output is printed in one piece when it has ended. None is begun after TEST_UNTIL, if that gives
# seconds since 1970, and those are named as not run.
set -u

run_one() {
    log=$logs/$$.log start_ms=$(date +%s%3N) status=0
    timeout -k 10 600 "$1" >"$log" 2>&1 </dev/null || status=$?
    ms=$(($(date +%s%3N) - start_ms))
    case $status in
    0) verdict=passed ;;
    124) verdict="FAILED by timing out" ;;
    *) verdict="FAILED with status $status" ;;
    esac
    times >"$log.times"
    cpu_s=$(awk -F '[ms ]+' 'NR == 2 { printf "%.1f", ($1 + $3) * 60 + $2 + $4 }' "$log.times")
    exec 9>>"$logs/failed" && flock 9
    echo "=== $1: $verdict, $((ms / 1000)).$((ms % 1000 / 100)) s, $cpu_s s of CPU"
    cat "$log"
    [ $status = 0 ] || printf ' %s' "$1" >&9
}

if [ "${1:-}" = --one ]; then
    logs=$2
    if [ -n "${TEST_UNTIL:-}" ] && [ "$(date +%s)" -gt "$TEST_UNTIL" ]; then
        printf ' %s' "$3" >>"$logs/late"
    else
        run_one "$3"
    fi
    exit
fi

logs=$(mktemp -d) || exit
trap 'rm -rf "$logs"' EXIT
trap 'exit 1' HUP INT TERM
printf '%s\0' "$@" | xargs -0 -n 1 -P "${TEST_JOBS:-2}" "$0" --one "$logs" || exit
[ ! -s "$logs/late" ] || echo "NOT RUN, for lack of time:$(cat "$logs/late")"
[ ! -s "$logs/failed" ] || { echo "FAILED:$(cat "$logs/failed")"; exit 1; }
[ -s "$logs/late" ] || echo "All $# test programs passed."
