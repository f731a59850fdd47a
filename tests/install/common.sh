# What test_install.sh and test_release.sh share. Both start in the checkout, with the arguments
# BUILD VERSION [CHECK...], and work outside it.
set -euo pipefail

checkout=$PWD built=$(realpath "$1") version=$2
chosen=("${@:3}")
archive=$built/spillway-$version.tar.gz
c_program=$checkout/contrib/examples/layers.c
cxx_program=$checkout/tests/install/program.cpp
small_model=("$checkout/tests/install/small.trace" --device-size 1M --host-size 256K)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset SPILLWAY_DATA PYTHONPATH LD_LIBRARY_PATH PKG_CONFIG_PATH

fail() {
    echo "$*" >&2
    exit 1
}

assert_equal() {
    diff <(echo "$1") <(echo "$2") >&2 || fail "line ${BASH_LINENO[0]}: < was found, > was wanted"
}

quietly() {
    "$@" >"$scratch/output" 2>&1 || fail "$(tail -n 40 "$scratch/output")"$'\n'"failed: $*"
}

# With the outer make's settings, so that its build is reused.
make_here() {
    quietly make -C "$checkout" "$@"
}

# Without them, and unoptimised, which is much sooner done.
afresh() {
    quietly env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u CUDA -u SANITIZE CFLAGS=-O0 WERROR=1 "$@"
}

make_afresh() {
    afresh make -j"$(nproc)" "$@"
}

unpack_dist() {
    make_here dist
    tar -xf "$archive"
    mv "spillway-$version" source
}

# run_model COMMAND...
run_model() {
    quietly "$@"
    grep -q '^Mismatches  *0 (every byte checked)' "$scratch/output"
}

# link_programs LIBDIR COMPILER SOURCE...: makes "shared" and "static", by pkg-config alone.
link_programs() {
    local -x PKG_CONFIG_PATH=$1/pkgconfig
    local compile=("${@:2}" -Wall -Wextra -Werror) shared static

    read -ra shared < <(pkg-config --cflags --libs spillway)
    read -ra static < <(pkg-config --static --cflags --libs spillway)
    quietly "${compile[@]}" "${shared[@]}" -o shared
    quietly "${compile[@]}" -static "${static[@]}" -o static
    [[ $(readelf --dynamic shared) == *'[libspillway.so.1]'* ]]
}

use_library() {
    link_programs "$@"
    LD_LIBRARY_PATH=$1 quietly ./shared
    quietly ./static
}

# Each check_NAME runs in an empty folder, and stops at its first failure.
run_checks() {
    local failed=() name

    set +e
    [ ${#chosen[@]} != 0 ] || chosen=("$@")
    for name in "${chosen[@]}"; do
        mkdir "$scratch/$name"
        TIMEFORMAT="=== $name: %1R s, %1U + %1S s of CPU"
        time (
            set -eE
            trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
            cd "$scratch/$name"
            "check_$name"
        )
        [ $? = 0 ] || failed+=("$name")
        rm -rf "${scratch:?}/$name"
    done
    [ ${#failed[@]} = 0 ] || fail "FAILED: ${failed[*]}"
    echo "All ${#chosen[@]} checks passed."
}
