#!/usr/bin/env bats
# What the documentation points to exists: pages, headings, source files and functions.
# shellcheck disable=SC2016

load helper

root=$(realpath "$BATS_TEST_DIRNAME/../..")

pages() {
    find "$root/docs" -name '*.md'
    ls "$root"/*.md
}

# anchors PAGE: the name of each heading in a link.
anchors() {
    awk '/^```/ { fenced = !fenced } !fenced && sub(/^#+ /, "")' "$1" |
        tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}

# Each of these takes a page, and prints what it names that is not there.

broken_links() {
    local link file
    grep -oP '\]\(\K[^):]+(?=\))' "$1" | while read -r link; do
        file=${1%/*}/${link%%#*}
        [[ $link != '#'* ]] || file=$1
        [[ -e $file ]] && { [[ $link != *'#'* ]] || grep -qxF -- "${link#*#}" <(anchors "$file"); } ||
            echo "$link"
    done
}

# A path is given from the top of the tree, and may be a glob. NAME stands for any file.
missing_paths() {
    local path layers
    layers=$(find "$root/src" -mindepth 1 -maxdepth 1 -type d -printf '%f|')
    grep -oP "(?<![\\w./<\$-])((src|tests|scripts|bench|examples|include|packaging|docs|\\.ci)/[\\w./*-]*[\\w/*]|\
(${layers%|})/[\\w./-]+\\.([ch]|proto)\\b)" "$1" | while read -r path; do
        [[ $path == *NAME* ]] || compgen -G "$root/$path" >/dev/null || echo "$path"
    done
}

# Of the form: `function()` in `path`
misplaced_functions() {
    local name path
    tr '\n' ' ' <"$1" | grep -oP '`\w+\(\)` +in +`[\w./]+`' | tr -d '`()' | while read -r name _ path; do
        grep -qsE "^[a-z].*\\b$name\\(" "$root/$path" || echo "$name"
    done
}

# in_no_page CHECK
in_no_page() {
    local page
    pages | while read -r page; do "$1" "$page" | sed "s|^|${page#"$root"/}: |"; done >found
    same "$(<found)" ''
}

@test "every link leads to a file, and to a heading of it" {
    in_no_page broken_links
    printf '%s\n' '# A `page`' '[a](#a-page) [b](#other) [c](gone.md) [d](page.md#a-page)' >page.md
    same "$(broken_links "$PWD/page.md")" '#other' gone.md
}

@test "every source path that the documentation names exists" {
    in_no_page missing_paths
    echo '`src/core/`, `src/core/gone.c`, tests/e2e/*.bats, scripts/gone. `core/core.h`' >page.md
    same "$(missing_paths page.md)" src/core/gone.c scripts/gone core/core.h
}

@test "every function is in the file where the documentation says that it is" {
    in_no_page misplaced_functions
    echo '`main()` in `src/cli/main.c`, and `gone()` in `src/cli/main.c`' >page.md
    same "$(misplaced_functions page.md)" gone
}

@test "the index lists every page" {
    cd "$root/docs"
    for page in tutorial.md */*.md; do grep -qF "]($page)" README.md; done
}
