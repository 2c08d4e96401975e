# shellcheck shell=bash
# Code for the tests of --source and of plug-ins.

# Exports a $CC that adds a line to ./compiled for each use.
count_compiles() {
    printf '#!/bin/sh\necho >>"%s"\nexec cc "$@"\n' "$PWD/compiled" >"$TMPDIR/counting-cc"
    chmod +x "$TMPDIR/counting-cc"
    : >compiled
    export CC=$TMPDIR/counting-cc
}

compiled() {
    same "$(wc -l <compiled)" "$1"
}

write_square() {
    cat >square.c <<'END'
int printf(const char *, ...);
int atoi(const char *);
int main(int argc, char **argv) { printf("%d\n", atoi(argv[1]) * atoi(argv[1])); }
END
}

write_broken() {
    printf '#error FIRST\nint main(void) { return SECOND; }\n' >broken.c
}

# foreign FILE: an executable for s390x.
foreign() {
    printf '\177ELF\2\2\1%9s\0\2\0\26%44s' '' '' >"$1"
}

# occurs COUNT TEXT WORD
occurs() {
    same "$(grep -oF -- "$3" <<<"$2" | wc -l)" "$1" || {
        echo "in: $2"
        return 1
    }
}
