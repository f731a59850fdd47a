#!/bin/sh
# Checks the includes of src/ against the table of folders in docs/architecture.md, and that no
# headers include each other. Run it from the top of the tree.
set -eu

awk '
function refuse(why) {
    print FILENAME ":" FNR ": " why >"/dev/stderr"
    failed = 1
}

BEGIN {
    owner["cuda"] = "device"
    owner["liburing"] = "disk"
    owner["numa"] = "host"
}

FILENAME ~ /\.md$/ {
    in_table = /^\| Folder in / || (in_table && /^\|/)
    if (in_table && /^\| `/) {
        split($0, cells, "|")
        count = split(cells[2], words, "`")
        for (i = 2; i < count; i += 2)
            rank[words[i]] = ++folder_count
    }
    next
}

FNR == 1 {
    split(FILENAME, parts, "/")
    folder = parts[2]
    if (!(folder in rank))
        refuse("its folder is not in the table of docs/architecture.md")
}

/^#include </ {
    for (library in owner)
        if (index($2, "<" library) == 1 && folder != owner[library])
            refuse("only " owner[library] " may include " $2)
}

/^#include "[a-z_]+\// {
    split($2, parts, /["\/]/)
    used = parts[2]
    if (used == folder || used == "base")
        next
    if (folder == "plan" || folder == "layout")
        refuse("a planner may include only base, and not " $2)
    else if (!(used in rank) || rank[used] < rank[folder])
        refuse(used " is not listed after " folder " in docs/architecture.md")
}

END { exit failed }
' docs/architecture.md src/*/*.[ch]

# tsort names the headers of any loop.
grep -H '^#include "' src/*/*.h tools/*.h tools/*/*.h |
    sed -E 's|^[a-z]+/([^:]*):#include "([^"]*)".*|\1 \2|' | tsort >/dev/null
