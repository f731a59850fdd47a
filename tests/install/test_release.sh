#!/usr/bin/env bash
# Builds afresh in each way that a user might, and uses the results. A URL gives the last commit.
. tests/install/common.sh

# build_clone C_COMPILER CXX_COMPILER SETTING...
build_clone() {
    git clone --quiet "file://$checkout" source
    make_afresh -C source install PREFIX="$PWD/prefix" CC="$1" "${@:3}"
    rm -rf source
    run_model prefix/bin/spillway run
    use_library prefix/lib "$1" "$c_program"
    use_library prefix/lib "$2" "$cxx_program"
}

check_gcc_without_cuda() { build_clone gcc g++ CUDA=0; }

# These two take CUDA where there is a toolkit.
check_gcc() { build_clone gcc g++; }
check_clang() { build_clone clang clang++; }

# pip_install REQUIREMENT
pip_install() {
    python3 -m venv env
    afresh env/bin/pip install "$1"
    cp "$checkout/tests/install/program.py" .
    assert_equal "$(env/bin/python program.py)" "$version"
}

check_pip() { pip_install "git+file://$checkout"; }
check_pip_subdirectory() { pip_install "git+file://$checkout#subdirectory=contrib/python"; }

check_pip_dist() {
    make_here dist
    pip_install "$archive"
}

# The project has no licence file.
check_lintian() {
    make_here deb
    lintian --fail-on error,warning --suppress-tags no-copyright-file "$built"/*_"$version"_*.deb
}

check_aarch64() {
    local sysroot=$built/sysroot-arm64
    local libraries=$sysroot/usr/lib/aarch64-linux-gnu
    local qemu=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$libraries:prefix/lib")

    [ -e "$libraries" ] || quietly "$checkout/packaging/sysroot.sh" arm64 "$sysroot"
    unpack_dist
    make_afresh -C source install PREFIX="$PWD/prefix" CC=aarch64-linux-gnu-gcc \
        CPPFLAGS="-isystem $sysroot/usr/include" LDFLAGS="-L$libraries" \
        RUN_SPILLWAY="${qemu[*]} build/spillway"
    [ -s prefix/share/man/man1/spillway.1 ]

    # Emulated, the built-in model would take minutes.
    run_model "${qemu[@]}" prefix/bin/spillway run "${small_model[@]}"
    gzip -dc source/tests/promises/formats/1/cache.store.gz >cache.store
    quietly "${qemu[@]}" prefix/bin/spillway cache check cache.store
    aarch64-linux-gnu-gcc -fsyntax-only -Iprefix/include source/tests/promises/recorded/assertions.c

    link_programs prefix/lib aarch64-linux-gnu-gcc "$c_program" "-L$libraries" \
        "-Wl,-rpath-link,$libraries"
    quietly "${qemu[@]}" shared
    quietly "${qemu[@]}" static
}

run_checks gcc gcc_without_cuda clang pip pip_subdirectory pip_dist lintian aarch64
