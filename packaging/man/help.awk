# Reads what help.sh prints. Makes the parts COMMANDS, OPTIONS as flags, and KEYS of the INI file.

function say(part, line) {
    if (starts_paragraph)
        add(part, ".PP")
    starts_paragraph = 0
    add(part, line)
}

# "--disk-queue-depth" is queue_depth under [disk].
function add_key(flag, values,    name, section) {
    name = substr(flag, 3)
    sub(/,$/, "", name)
    section = name ~ /-/ ? substr(name, 1, index(name, "-") - 1) : "spillway"
    sub(/^[^-]*-/, "", name)
    gsub(/-/, "_", name)
    if (section != last_section)
        add("KEYS", ".SS [" section "]")
    last_section = section
    add("KEYS", ".TP\n" bold(name) " =" values)
}

/^== / {
    command = substr($0, 4)
    part = command == "spillway" ? "" : "COMMANDS"
    if (part)
        add(part, ".SS " command)
    is_first_line = 1
    starts_paragraph = 0
    next
}

# The first menu has a summary for a command that has no help of its own.
command == "spillway" && /^  [a-z]/ {
    summaries[command " " $1] = substr($0, index($0, " " $2 " ") + 1)
}
is_first_line && part && !/^Usage: / {
    add(part, roff(summaries[command]) ".")
    part = ""
}

# Other commands list only the options that bear on them.
sub(/^Options\. /, "") {
    part = command == "spillway config" ? "OPTIONS" : ""
    starts_paragraph = 0
}

{ is_first_line = 0 }
!part || /^Flags:$/ || /--help' lists/ { next }
/^$/ { starts_paragraph = 1; next }

/^(Usage:| +) spillway / && index($0, command) == 8 {
    add(part, (/^Usage/ ? "" : ".br\n") bold(command) roff(substr($0, 8 + length(command))))
    next
}

/^  [^ ]/ {
    match($0, /^  [^ ,]+(, -[^ ]+)?/)
    name = roff(substr($0, 3, RLENGTH - 2))
    rest = substr($0, RLENGTH + 1)
    if (/^  -/) {
        add(part, ".TP\n" bold(name) roff(rest))
    } else {
        sub(/^ +/, "", rest)
        add(part, ".TP\n" bold(name) "\n" roff(rest) ".")
    }
    if (part == "OPTIONS")
        add_key($1, roff(rest))
    starts_paragraph = 0
    next
}

{
    is_indented = sub(/^ +/, "")
    say(part, roff($0))
    if (part == "OPTIONS" && is_indented)
        add("KEYS", roff($0))
}
