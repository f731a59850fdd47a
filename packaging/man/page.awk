# Fills in a man page. The first file is a source, of which another script makes parts with add().
# The second is the page, where a line such as @COMMANDS@ stands for a part.

function add(part, line) { parts[part] = parts[part] line "\n" }

function roff(text) {
    gsub(/\\/, "\\(rs", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`[^`]*`/, "\\fB&\\fR", text)
    gsub(/`/, "", text)
    return text ~ /^\./ ? "\\&" text : text
}

function bold(text) { return "\\fB" text "\\fR" }

NR != FNR {
    if (/^@[A-Z]+@$/) {
        part = substr($0, 2, length - 2)
        if (!(part in parts)) {
            print FILENAME ": found nothing for " $0 >"/dev/stderr"
            exit 1
        }
        printf "%s", parts[part]
    } else {
        sub(/@VERSION@/, version)
        sub(/@DATE@/, date)
        print
    }
    next
}
