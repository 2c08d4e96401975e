#!/usr/bin/env bats
# The page /metrics of `muster web`.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load views

start_for_scrapers() {
    require muster-web
    : >url
    start muster web --metrics-token-file token >url
    eventually has_lines 1 url
    site=$(sed 's|/?.*||' url)
}

# scrape [PATH]: prints the status.
scrape() {
    status_of -H "Authorization: Bearer $(tr -d '\r' <token)" "$site/${1-metrics}"
}

# shows LINE...
shows() {
    local line
    [[ $(scrape) == 200 ]] || return
    for line; do grep -qxF "muster_$line" body || return; done
}

@test "the metrics follow the pool, and its counters outlast removal" {
    serve
    worker w1
    worker gone --slots 3
    stop TERM
    eventually node_is gone lost
    ended exit ::: 0 1
    muster submit '[ {} != 1 ] && sleep 1000' ::: 1 2 3 4
    start_for_scrapers
    eventually shows 'up 1' 'jobs_submitted_total 2' 'tasks_ended_total 3' 'jobs{state="unfinished"} 1' \
        'jobs{state="ended"} 1' 'tasks{state="waiting"} 2' 'tasks{state="running"} 1' 'tasks{state="failed"} 1' \
        'nodes{state="ready"} 2' 'nodes{state="lost"} 1' 'slots{state="ready"} 1' 'slots{state="lost"} 3' \
        'node_running_tasks{node="w1",role="worker"} 1' 'store_bytes 0' \
        "node_info{node=\"hub\",role=\"leader\",state=\"ready\",version=\"$(muster --version | cut -d ' ' -f 2)\"} 1"
    mentions "$(<body)" '^muster_ledger_bytes [1-9]'
    mentions "$(<body)" '^muster_disk_free_bytes [1-9]'
    # Each sample follows the type of its own family.
    awk '/^# TYPE / { family = $3 } !/^#/ { sub(/[{ ].*/, ""); if ($0 != family) exit 1 }' body

    muster remove 1
    eventually shows 'jobs_submitted_total 2' 'tasks_ended_total 3' 'jobs{state="ended"} 0'
    started=$coordinator stop KILL
    eventually shows 'up 0'
    same "$(grep -vc '^#' body)" 1
    serve
    eventually shows 'up 1'
}

@test "the scrapers' token is private, lasts, and opens nothing else" {
    serve
    start_for_scrapers
    same "$(stat -c %a token)" 600
    same "$(scrape)" 200
    same "$(scrape glance) $(scrape '') $(scrape 'report?job=1')" '403 403 403'
    same "$(status_of "$site/metrics")" 403
    same "$(status_of -H 'Authorization: Bearer ' "$site/metrics")" 403
    same "$(status_of "$(sed 's|?|metrics?|' url)")" 200

    stop TERM
    sed -i 's/$/\r/' token
    cp token before
    start_for_scrapers
    cmp token before
    same "$(scrape)" 200
    echo short >token
    refused 'at least 16 characters' web --metrics-token-file token
    refused 'cannot use none/token' web --metrics-token-file none/token
}
