#!/bin/sh
# dist.sh FOLDER/NAME.tar.gz: archives the sources under NAME/. The same files and the same
# SOURCE_DATE_EPOCH give the same bytes.
set -eu

list_sources() {
    if [ -e .git ]; then
        git ls-files -z
    else
        find . \( -path ./build -o -name __pycache__ -o -name '.*_cache' -o -name '*.so*' \) \
            -prune -o ! -type d -printf '%P\0'
    fi
}

tar=${1%.gz}
trap 'rm -f "$tar" "$tar.list"' EXIT
list_sources >"$tar.list"
LC_ALL=C sort -z "$tar.list" |
    tar --create --file "$tar" --format=ustar --owner=0 --group=0 --numeric-owner \
        --mode=a+rX,u+w,go-w --mtime="@$SOURCE_DATE_EPOCH" \
        --transform "s|^|$(basename "$tar" .tar)/|S" --null --files-from -
gzip --no-name --force "$tar"
echo "$1"
