# Completion for spillway. It reads the command's own help, so it fits whichever version is run.

_spillway() {
    local command=("${1/#\~\//$HOME/}") word=$2 flag=$3 help words given

    # Goes down the menus, which are the helps without flags.
    help=$("${command[@]}" --help 2>/dev/null) || return
    for given in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $help != *$'\nFlags:'* ]] || break
        [[ $help == *$'\n  '"$given  "* ]] || return 0
        command+=("$given")
        help=$("${command[@]}" --help 2>/dev/null) || return
    done

    # Bash breaks --flag=value into three words.
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=

    if [[ $word == -* ]]; then
        words="--help $(sed -n 's/^  \(--[^ ,]*\)\(, \(-[^ ]*\)\)\?.*/\1 \3/p' <<<"$help")"
        ((COMP_CWORD > 1)) || words+=" --version"
    elif [[ $help != *$'\nFlags:'* ]]; then
        words=$(sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p' <<<"$help")
    else
        # The flag's choices, if it has any. Otherwise bash offers files.
        words=$(awk -v flag="$flag" '/^  --/ && ($1 == flag || $1 == flag "," || $2 == flag) &&
            match($0, /[^ ,]*\|[^ ,]*/) { print substr($0, RSTART, RLENGTH); exit }' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words//|/ }" -- "$word")
}

complete -o default -F _spillway spillway
