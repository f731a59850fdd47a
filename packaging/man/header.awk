# Reads spillway.h. Makes the part INTRODUCTION of its first comment, and INTERFACE of the rest.

# Text is "prose", "table" or "code", and "" between paragraphs.
function put(part, kind, line) {
    if (kind != last_kind) {
        if (last_kind == "table" || last_kind == "code")
            add(last_part, ".EE")
        if (kind && !is_after_heading && (part in parts))
            add(part, ".PP")
        if (kind == "table" || kind == "code")
            add(part, ".EX")
        last_kind = kind
        last_part = part
    }
    if (kind) {
        add(part, line)
        is_after_heading = 0
    }
}

function emphasise_names(line,    done) {
    while (match(line, /spw_[a-z_]+\(/)) {
        done = done substr(line, 1, RSTART - 1) bold(substr(line, RSTART, RLENGTH - 1)) "("
        line = substr(line, RSTART + RLENGTH)
    }
    return done line
}

/^#define SPW_VERSION / { has_begun = 1 }
{ part = has_begun ? "INTERFACE" : "INTRODUCTION" }

/^\/\* ---- / {
    put(part, "")
    gsub(/^\/\* ---- | ----( \*\/)?$/, "")
    match($0, /^[^.:]*/)
    add(part, ".SS " roff(substr($0, 1, RLENGTH)))
    is_after_heading = 1
    if (RLENGTH + 2 < length)
        put(part, "prose", roff(toupper(substr($0, RLENGTH + 3, 1)) substr($0, RLENGTH + 4)))
    next
}

/^(\/\*| \*)/ {
    gsub(/^(\/\*| \*\/| \*) ?| ?\*\/$/, "")
    put(part, /^$/ ? "" : /^ / ? "table" : "prose", emphasise_names(roff($0)))
    next
}

/^$/ || !has_begun || /^(#pragma|#if|#endif|extern|}$)/ { put(part, ""); next }
{ put(part, "code", emphasise_names(roff($0))) }
