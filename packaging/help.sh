#!/bin/sh
# help.sh COMMAND...: prints the help of spillway and of all its subcommands, each under a line such
# as "== spillway bench swap". COMMAND is how to run spillway.
set -eu

print_tree() {
    help=$($command $1 --help)
    printf '== spillway%s\n%s\n' "$1" "$help"
    # Only a menu has no flags. Its entries are indented by two spaces.
    case $help in *"
Flags:"*) return ;; esac
    for entry in $(echo "$help" | sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p'); do
        (print_tree "$1 $entry")
    done
}

command=$*
print_tree ""
