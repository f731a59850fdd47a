#!/bin/sh
# fetch_kernel.sh PACKAGE FOLDER: unpacks the kernel that a meta package stands for. Nothing is
# installed. FOLDER gets vmlinuz and the modules that the tests load.
set -eu

download() {
    package=$(apt-cache depends "$1" | awk '$1 == "Depends:" && /linux-image/ { print $2; exit }')
    [ -n "$package" ] && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package"
}

rm -rf "$2"
mkdir -p "$2/package"
cd "$2/package"
if ! download "$1"; then
    # The lists are missing, or name a kernel that has been replaced since.
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq || true
    download "$1" || {
        echo "cannot download $1; the guest needs Debian on x86-64, or another VM_KERNEL" >&2
        exit 1
    }
fi
dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards '*/vmlinuz-*' '*/md-mod.ko*' '*/loop.ko*'
find . -name '*.ko*' -exec mv {} .. \;
find . -type f -name 'vmlinuz-*' -exec cp {} ../vmlinuz \;
cd ..
rm -r package
