#!/usr/bin/env bats
# docs/reference/papers.md names only commands and tests that exist. docs.bats checks its paths and links.
# shellcheck disable=SC2016,SC2154

load helper

root=$(realpath "$BATS_TEST_DIRNAME/../..")
page=$root/docs/reference/papers.md

# cells PAGE COLUMN: of every row below a heading.
cells() {
    grep '^| ' "$1" | grep -v '^| In the paper' | awk -F ' \\| ' -v column="$2" '{ print $column }'
}

# commands PAGE: what each row gives first in its second column.
commands() {
    cells "$1" 2 | cut -d '`' -f 2
}

has_test() {
    grep -hE '^(@test|static|def) ' "$root/$1" | grep -qF -- "$2"
}

missing_tests() {
    local cell path name
    cells "$1" 3 | while read -r cell; do
        grep -oP '`tests/[^`]+` "[^"]+"' <<<"$cell" | tr -d '`"' >named
        [[ -s named ]] || echo "$cell"
        while read -r path name; do has_test "$path" "$name" || echo "$name"; done <named
    done
}

# takes_options HELP WORD...: the help names each long option, up to a lone --.
takes_options() {
    local word
    for word in "${@:2}"; do
        [[ $word != -- ]] || break
        [[ $word != --* ]] || grep -qE -- "$word([^a-z-]|\$)" <<<"$1" || return
    done
}

# A simulation is run. Any other command needs a pool or a user's programs, so its help is asked.
exists() {
    local words help
    read -ra words <<<"${1#mpirun -n [0-9]* }"
    case $1 in
    'muster sim '*) bounded "${words[@]}" ;;
    muster_*'()') grep -qr "\\b${1%)}" "$root/include" ;;
    FIGURES=*' bench/run build') grep -q "^${words[0]#FIGURES=}() {" "$root"/bench/*.bash ;;
    *) if [[ ${words[0]} == muster ]]; then
        help=$(muster "${words[1]}" --help)
    else
        help=$(bounded "${words[0]}" --help)
    fi && takes_options "$help" "${words[@]}" ;;
    esac
}

missing_commands() {
    local command
    commands "$1" | sort -u | while read -r command; do
        exists "$command" >/dev/null </dev/null || echo "$command"
    done
}

@test "every row of the papers' page names a test that exists" {
    same "$(missing_tests "$page")" ''
    printf '| a | b | %s |\n' '`tests/e2e/docs.bats` "the index lists"' '`tests/e2e/docs.bats` "gone"' none >page.md
    same "$(missing_tests page.md)" gone 'none |'
}

@test "every command of the papers' page exists, and its simulations run" {
    require muster-sim-graph
    printf '9\n9:1\n' >weights.txt
    printf '1:1\n8:8\n' >repeats.txt
    same "$(missing_commands "$page")" ''
    local wrong=('FIGURES=gone bench/run build' 'muster gone' 'muster run --poo' 'muster sim bfs'
        'muster-example-uts --gone' 'muster_gone()')
    printf '| a | `%s` | c |\n' "${wrong[@]}" 'muster run --pool -- --other' >page.md
    same "$(missing_commands page.md)" "${wrong[@]}"
}

@test "as in Load Balance Schemes, the schemes part as workers are added, and more load narrows the gaps" {
    muster sim balance --policy arr,grr,rp,nn --workload 100,1000 --between-tasks --link-us 500 --json >report.json
    holds 'def of(nodes; tasks): .results | map(select(.nodes == nodes and .tasks == tasks).efficiency);
        def gap(nodes; tasks): of(nodes; tasks) | max / min;
        gap(3; 1000) < 1.02 and gap(3; 1000) < gap(11; 1000) and gap(11; 1000) < gap(23; 1000) and
        gap(3; 1000) < gap(3; 100) and gap(11; 1000) < gap(11; 100)' <report.json
}
