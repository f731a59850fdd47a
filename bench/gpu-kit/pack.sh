#!/bin/sh
# pack.sh FOLDER PROGRAM...: gathers the programs, and every library of theirs but glibc's.
set -eu

kit=$1
shift
rm -rf "$kit"
mkdir -p "$kit/bin" "$kit/lib"
cp "$(dirname "$0")/run" "$kit/"
cp "$@" "$kit/bin/"
strip --strip-debug "$kit"/bin/*
for library in $(ldd "$@" | awk '$2 == "=>" { print $3 }' | sort -u); do
    case ${library##*/} in
    libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so* | ld-*) ;;
    *) cp -L "$library" "$kit/lib/" ;;
    esac
done

size_mib=$(du -sm "$kit" | cut -f1)
[ "$size_mib" -lt 30 ] || { echo "$kit takes $size_mib MiB, which is over 30" >&2; exit 1; }
echo "$kit takes $size_mib MiB. Copy it to a machine with a GPU, and start its 'run' there."
