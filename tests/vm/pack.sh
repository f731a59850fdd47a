#!/bin/sh
# pack.sh INITRD KERNEL_FOLDER PROGRAM...: the guest's file system. Programs keep their paths.
set -eu

initrd=$1 kernel=$2 root=$1.root
shift 2
PATH=$PATH:/usr/sbin:/sbin

rm -rf "$root"
mkdir -p "$root/bin" "$root/tools" "$root/modules"
cp "$(dirname "$0")/init" "$root/"
cp "$(command -v busybox)" "$root/bin/"
cp "$kernel"/*.ko* "$root/modules/"

tools=$(for tool in mke2fs sfdisk wipefs; do command -v $tool; done)
cp $tools "$root/tools/"
for program in "$@"; do
    mkdir -p "$root/$(dirname "$program")"
    strip --strip-debug -o "$root/$program" "$program"
done
for library in $(ldd $tools "$@" | grep -o '/[^ ]* (0x' | cut -d' ' -f1 | sort -u); do
    cp -L --parents "$library" "$root"
done

(cd "$root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$initrd"
rm -r "$root"
