#!/bin/sh
# pack.sh VERSION WORK FOLDER: splits what is installed in WORK/stage into the packages of the
# control file, and leaves them in FOLDER. DEBFULLNAME and DEBEMAIL name their maintainer.
set -eu
umask 022

version=$1 folder=$(realpath "$3")
maintainer="${DEBFULLNAME:-Spillway maintainers} <${DEBEMAIL:-maintainers@spillway.invalid}>"
mkdir "$2/debian"
sed "s|@MAINTAINER@|$maintainer|" "$(dirname "$0")/control" >"$2/debian/control"
cd "$2"

cat >debian/changelog <<END
spillway ($version) unstable; urgency=medium

  * Spillway $version.

 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
END

# take PACKAGE PATTERN...: moves the staged files that match into the package.
take() {
    root=$PWD/debian/$1
    shift
    mkdir -p "$root/DEBIAN"
    (cd stage && cp -P --parents --preserve=mode $* "$root" && rm $*)
}

pack() {
    root=debian/$1
    mkdir -p "$root/usr/share/doc/$1"
    gzip -9n <debian/changelog >"$root/usr/share/doc/$1/changelog.gz"
    binaries=$(find "$root" -type f \( -path '*/bin/*' -o -name '*.so.*' \))
    if [ -n "$binaries" ]; then
        strip --strip-unneeded --remove-section=.comment $binaries
        dpkg-shlibdeps -T"$root.substvars" $binaries
    fi
    (cd "$root" && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums)
    dpkg-gencontrol -p"$1" -P"$root" -T"$root.substvars"
    dpkg-deb --root-owner-group -z1 --build "$root" "$folder"
}

find stage/usr/share/man -type f -exec gzip -9n {} +
strip --strip-debug --remove-section=.comment --enable-deterministic-archives stage/usr/lib/*/*.a

take libspillway1 'usr/lib/*/*.so.*'
take libspillway-dev 'usr/include/*' 'usr/lib/*/lib*' 'usr/lib/*/pkgconfig/*' 'usr/share/man/man3/*'
take spillway 'usr/bin/*' 'usr/share/man/*/*' 'usr/share/bash-completion/*/*'
if find stage ! -type d | grep .; then
    echo "pack.sh: those files are in no package" >&2
    exit 1
fi

echo "libspillway 1 libspillway1 (>= $version)" >debian/libspillway1/DEBIAN/shlibs
echo "activate-noawait ldconfig" >debian/libspillway1/DEBIAN/triggers
for package in $(sed -n 's/^Package: //p' debian/control); do
    pack "$package"
done
