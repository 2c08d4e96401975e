#!/usr/bin/env bats
# muster top and muster web
# shellcheck disable=SC2016,SC2154

load helper
load pool
load browser

# view_has JQ-CONDITION [JOB]
view_has() {
    muster top --json "${@:2}" | holds "$1"
}

# ended ARGUMENT...: submits a job, and waits for its end.
ended() {
    muster wait "$(muster submit "$@")" 2>/dev/null || true
}

# Sets $url, and its parts $site and $key.
start_web() {
    require muster-web
    start muster web >url
    eventually has_lines 1 url
    url=$(<url) site=${url%/*} key=${url#*\?}
}

status_of() {
    bounded curl -s --noproxy '*' -o body -w '%{http_code}' "$@"
}

@test "failures are grouped by cause with the end of their output, and a retry clears them" {
    USER=ada serve --slots 2
    ended '[ -e mended ] || case {} in
        dies) kill -9 $$ ;; big) seq 30000; exit 4 ;; *) printf "\033[2J%s \377\n" {} >&2; exit 3 ;; esac' \
        ::: a b c d big dies
    muster top --json >glance
    same "$(jq -r '.detail.failures[] | "\(.count) \(.cause) \(.examples | map(.args) | join(""))"' glance)" \
        '4 exit status 3 abc' '1 exit status 4 big' '1 killed by signal 9 dies'
    same "$(jq -r '.detail.failures[0].examples[0].stderr' glance)" '\x1b[2Ja \xff'
    same "$(jq -r '.detail.failures[1].examples[0].stdout' glance | sed -n '1p; /30000/p')" \
        '[166,896 bytes left out]' 30000
    run -0 muster top
    mentions "$output" '1 +failed +x+ +6/6 +6 '
    mentions "$output" 'hub +ready +\.+ +0/2 +ada'
    [[ $output == *'| \x1b[2Ja \xff'* && $output != *$'\e'* ]]
    eventually view_has '.throughput | add == 6'
    touch mended
    muster retry 1
    eventually view_has '.jobs[0].state == "done" and .detail.failures == []'
    run -255 muster top 9
    mentions "$output" 'no job .9.'
}

@test "a job has its estimate and its reasons, a node its owner, and a vote its dissenters" {
    serve
    worker a
    worker b
    worker liar
    ended --agree 2 'case {}-$MUSTER_NODE in 1-*) echo $MUSTER_NODE ;; *-liar) echo lie ;; esac' ::: {1..30}
    view_has '.jobs[0].disputes > 1 and .detail.failures == [] and (.detail.disputes |
        any(.cause == "no agreement" and .count == 1) and
        any(.cause == "liar was outvoted" and (.examples[0].voters | sort) == ["a", "b"]))'
    MUSTER_HOME=$BATS_TEST_TMPDIR/b muster owner pause
    eventually view_has '.nodes | any(.name == "b" and .state == "owner-busy" and .parent == "hub")'
    muster submit 'sleep 0.2 #' ::: {1..1000}
    muster submit --gpus 9 true ::: 1
    # Two slots at most end ten of these tasks a second.
    eventually view_has '.jobs[1] | .rate > 0 and .rate < 20 and .estimate_s > 45'
    run -0 muster top
    mentions "$output" 'a task needs gpus=9'
    mentions "$output" 'b yields to its owner'
    mentions "$output" 'accepted from [ab], [ab]'
}

@test "keys steer the pool, and Ctrl-C gives the terminal back" {
    serve --slots 1
    muster submit 'sleep 30 #' ::: 1 2
    mkfifo keys
    exec {keys}<>keys
    start sh -c 'exec script -qefc "stty cols 80 rows 20; trap : INT; muster top; stty -a" screen <keys' >/dev/null
    eventually grep -qs 'q quit' screen
    printf cnp >&"$keys"
    eventually job_has 1 '.state == "paused"'
    printf cy >&"$keys"
    eventually job_has 1 '.state == "cancelled"'
    printf 'r\t\033[Bd' >&"$keys"
    eventually node_is hub draining
    job_has 1 '.state != "cancelled"'
    printf '\003' >&"$keys"
    finish
    [[ $(<screen) == *$'\e[?25h\e[?1049l'*' icanon '*' echo '* ]]
}

@test "the page needs its token, refuses other sites, and outlasts the coordinator" {
    require curl
    require muster-web
    run -255 muster web
    mentions "$output" 'no pool'
    serve
    muster submit true ::: 1
    start_web
    [[ $url =~ ^http://127\.0\.0\.1:[0-9]+/\?token=[0-9a-f]{32}$ ]]
    same "$(ss -Hltn "sport = ${site##*:}" | awk '{ print $4 }')" "${site#http://}"
    same "$(status_of "$url") $(status_of -H 'Host: localhost:9' -H 'Origin: http://localhost:9' "$url")" '200 200'
    for path in '' glance "glance?${key%?}" "glance?${key}0" 'report?job=1' 'tasks.csv?job=1'; do
        same "$(status_of "$site/$path")" 403
    done
    pause="$site/steer?$key&action=pause&target=1"
    for header in 'Host: other.example' 'Host: localhost.other.example' 'Host: localhost:1@other.example' \
        'Origin: http://other.example' 'Origin: http://127.0.0.1:9' 'Origin: null'; do
        same "$(status_of -X POST -H "$header" "$pause")" 403
    done
    same "$(status_of "$pause") $(status_of -X POST "${pause}9") $(status_of "$site/x?$key")" '405 409 404'
    job_has 1 '.state == "waiting"'
    same "$(status_of "$site/tasks.csv?$key&job=1") $(tail -1 body)" '200 ,1,unfinished,1,0,,,,,,,'
    run -255 muster web --port "${site##*:}"
    mentions "$output" 'in use'
    started=$coordinator stop TERM
    same "$(status_of "$site/glance?$key")" 502
    serve
    same "$(status_of -X POST "$pause")" 200
    job_has 1 '.state == "paused"'
}

@test "in a browser, markup stays text, and the buttons steer" {
    require chromium
    serve --slots 1
    ended '[ -e mended ] || { echo {} >&2; false; } # <u>c</u>' ::: '<img src=x><u>a</u>'
    muster submit --gpus 9 true ::: 1
    start_web
    browse "$url"
    page_shows '#jobs' '<u>c</u>'
    page_shows '#jobs' 'a task needs gpus=9'
    page_shows '#detail pre' '<img src=x><u>a</u>'
    page_holds "!\$('u, img')"
    touch mended
    click '[data-action=retry]'
    page_shows '#jobs .job:last-child .pill' 'done'
    click '[data-action=pause]'
    page_shows '#jobs' paused
    click '[data-action=cancel]'
    click 'dialog[open] [value=yes]'
    page_shows '#jobs' cancelled
    click '[data-action=drain]'
    page_shows '#nodes' draining
    page_holds "performance.getEntriesByType('resource').every(r => r.name.startsWith(origin))"
    close_browser
}
