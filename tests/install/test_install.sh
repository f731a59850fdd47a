#!/usr/bin/env bash
# Installs and packs the build that is there, and uses the results.
. tests/install/common.sh

check_files() {
    local places=(DESTDIR="$PWD/a stage" PREFIX=/opt/s LIBDIR=/opt/s/lib64)

    (umask 077 && make_here install "${places[@]}")
    cd "a stage/opt/s"
    assert_equal "$(find . ! -type d -printf '%P %m %l\n' | sed 's/ $//' | LC_ALL=C sort)" "\
bin/spillway 755
include/spillway.h 644
lib64/libspillway.a 644
lib64/libspillway.so 777 libspillway.so.1
lib64/libspillway.so.1 777 libspillway.so.$version
lib64/libspillway.so.$version 644
lib64/pkgconfig/spillway.pc 644
share/bash-completion/completions/spillway 644
share/man/man1/spillway.1 644
share/man/man3/libspillway.3 644
share/man/man5/spillway.ini.5 644"
    assert_equal "$(find . -type d ! -perm -755)" ""

    export PKG_CONFIG_PATH=lib64/pkgconfig
    assert_equal "$(pkg-config --cflags --libs spillway | xargs)" \
        "-I/opt/s/include -L/opt/s/lib64 -lspillway"
    assert_equal "$(pkg-config --modversion spillway)" "$version"
    assert_equal "$(bin/spillway --version)" "spillway $version"

    touch bin/another
    make_here uninstall "${places[@]}"
    assert_equal "$(find ../.. ! -type d)" ../../opt/s/bin/another
}

declared_functions() {
    cc -E -P "$checkout/include/spillway.h" | grep -v '^typedef' | grep -o 'spw_[a-z_]*(' |
        tr -d '(' | sort
}

check_symbols() {
    local list=(nm --defined-only --extern-only --format=just-symbols)

    assert_equal "$("${list[@]}" "$built/libspillway.a" | sort)" "$(declared_functions)"
    assert_equal "$("${list[@]}" --dynamic "$built/libspillway.so" | sed -n 's/@@.*//p' | sort)" \
        "$(declared_functions)"
}

check_linking() {
    make_here install PREFIX="$PWD/prefix"
    use_library prefix/lib c++ "$cxx_program"

    # A program may have its own functions with the names of the library's hidden ones.
    nm --defined-only "$built/libspillway.a" |
        sed -n 's/.* t \(\(spw_\|cuda\)[A-Za-z_]*\)$/void \1(void) { __builtin_trap(); }/p' |
        sort -u >namesakes.c
    [ -s namesakes.c ]
    use_library prefix/lib cc "$c_program" namesakes.c
}

# assert_mentions PAGE: it shows each line of the input.
assert_mentions() {
    local page wanted count=0

    page=$(mandoc -T ascii -O width=200 "$built/man/$1" | sed 's/.\x08//g')
    while read -r wanted; do
        [[ $page == *"$wanted"* ]] || fail "$1 lacks: $wanted"
        count=$((count + 1))
    done
    [ $count -gt 40 ]
}

check_man_pages() {
    mandoc -T lint -W warning "$built"/man/*.[135]
    sed -n 's/^  --/--/p; s/^== //p' "$built/man/help.txt" | sort -u | assert_mentions spillway.1
    "$built/spillway" config | sed -n 's/^\([a-z]*\.\)\?\([a-z_]*\)  .*/\2 =/p' |
        assert_mentions spillway.ini.5
    declared_functions | sed 's/$/(/' | assert_mentions libspillway.3

    sed -n '/^\.EX/,/^\.EE/{/^\./!p}' "$built/man/spillway.ini.5" >example.ini
    [[ $("$built/spillway" config --config example.ini) == *' example.ini:5'* ]]
}

# completions WORD...: of the last word.
completions() {
    COMP_WORDS=("$built/spillway" "$@") COMP_CWORD=$# COMPREPLY=()
    trap - ERR # compgen fails when nothing matches
    _spillway "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
    echo "${COMPREPLY[*]}"
}

check_completion() {
    . "$checkout/packaging/completion.bash"
    assert_equal "$(completions d)" "doctor disk"
    assert_equal "$(completions --)" "--help --version"
    assert_equal "$(completions bench '')" "swap pool cache"
    assert_equal "$(completions cache check --)" "--help --json"
    assert_equal "$(completions run a.trace --host-s)" "--host-size"
    assert_equal "$(completions layout -o)" "-o"
    assert_equal "$(completions run --verify '')" "full sample"
    assert_equal "$(completions run --program-policy = s)" "serial"
    assert_equal "$(completions run --verify =)" "full sample"
    assert_equal "$(completions bench swap --disk-engine '')" "auto io_uring threads"
    assert_equal "$(completions run --config '')" ""
    assert_equal "$(completions nonsense '')" ""
}

check_deb() {
    local package

    make_here deb
    for package in spillway libspillway1 libspillway-dev; do
        cp "$built/${package}_${version}_$(dpkg --print-architecture).deb" "$package.deb"
        dpkg-deb --extract "$package.deb" root
    done
    assert_equal "$(dpkg-deb --field libspillway1.deb Depends | sed 's/ ([^)]*)//g')" \
        "libc6, libinih1, libjansson4, libnuma1, liburing2, libxxhash0"
    run_model root/usr/bin/spillway run
    PKG_CONFIG_SYSROOT_DIR=$PWD/root use_library root/usr/lib/*-linux-* cc "$c_program"
}

# Also the build by clang, and without CUDA.
check_dist() {
    unpack_dist
    (umask 077 && cp -R source copy && touch -r source/Makefile copy/Makefile)
    make_afresh -C copy dist
    cmp "$archive" "copy/build/${archive##*/}"

    make_afresh -C source install PREFIX="$PWD/prefix" CC=clang CUDA=0
    rm -r source
    run_model prefix/bin/spillway run "${small_model[@]}"
    use_library prefix/lib clang "$c_program"
}

run_checks files symbols linking man_pages completion deb dist
