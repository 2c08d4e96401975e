# Turns public headers into sections of a manual page. A comment at the margin becomes prose, and
# all else is shown as code.

function put(wanted, text) {
    if (wanted != mode) {
        if (mode == "code") print ".EE\n.nh\n.RE"
        if (wanted != "") print ".PP"
        if (wanted == "code") print ".RS 4\n.EX"
        mode = wanted
    }
    if (wanted == "") return
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    print "\\&" text
}

FNR == 1 {
    put("")
    name = FILENAME
    sub(/.*\//, "", name)
    print ".SS <muster/" name ">"
}

/^#ifdef __cplusplus/, /^#endif/ { next }
/^#(pragma|include)/ { next }
/^\/\*/ { in_comment = 1 }

in_comment {
    in_comment = !sub(/ *\*\/$/, "")
    sub(/^[\/ ]\* ?/, "")
    if (sub(/^    /, "")) put("code", $0)
    else put($0 == "" ? "" : "prose", $0)
    next
}

{
    if (match($0, /^ +/) && RLENGTH > 48) sub(/^ +/, "        ")
    sub(/__attribute__\(\(visibility\("default"\)\)\) /, "")
    put($0 == "" ? "" : "code", $0)
}

END { put("") }
