#!/usr/bin/env bats
# muster top and muster web
# shellcheck disable=SC2016,SC2154

load helper
load pool
load views

@test "failures are grouped by cause with the end of their output, and a retry clears them" {
    USER=ada serve --slots 2
    ended '[ -e mended ] || case {} in
        dies) kill -9 $$ ;; big) seq 30000; exit 4 ;; *) printf "\033[2J%s \377\n" {} >&2; exit 3 ;; esac' \
        ::: a b c d big dies
    muster top --json >glance
    same "$(jq -r '.detail.failures[] | "\(.count) \(.cause) \(.examples | map(.args) | join(""))"' glance)" \
        '4 exit status 3: * \xff abc' '1 exit status 4 big' '1 killed by signal 9 dies'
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
    mentions "$output" 'no job 9'
}

@test "a job has its estimate and its reasons, a node its owner, and a vote its dissenters" {
    serve
    worker a
    worker b
    worker liar
    ended --agree 2 'case {}-$MUSTER_NODE in 1-*) echo $MUSTER_NODE ;; *-liar) echo lie ;; esac' ::: {1..30}
    view_has '.jobs[0].disputes > 1 and (.detail.failures | map(.count) | add) == .jobs[0].failed and (.detail.disputes |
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
    same "$(status_of "$site/tasks.csv?$key&job=1") $(tail -1 body)" '200 ,1,unfinished,1,0,,,,,,,,,,,waiting'
    run -255 muster web --port "${site##*:}"
    mentions "$output" 'in use'
    started=$coordinator stop TERM
    same "$(status_of "$site/glance?$key")" 502
    serve
    same "$(status_of -X POST "$pause")" 200
    job_has 1 '.state == "paused"'
}

@test "top opens a job into its tasks, follows one, and steers it" {
    serve --slots 2
    muster submit --name train 'printf "\033[2Jbegun {}\n"; eventually test -e go; echo "went on {}"; sleep 60' ::: quick slow
    eventually job_has 1 '.running == 2'
    mkfifo keys
    exec {keys}<>keys
    start sh -c 'exec script -qefc "stty cols 80 rows 20; muster top train" screen <keys' >/dev/null
    eventually grep -qs 'q quit' screen
    printf 'pp/tra\n' >&"$keys"
    eventually grep -q 'all jobs.*/tra' screen
    printf '\n/q\177slow\n\n' >&"$keys"
    eventually grep -qF '\x1b[2Jbegun slow' screen
    job_has 1 '.state == "paused"'
    touch go
    eventually grep -q 'went on slow' screen
    printf cy >&"$keys"
    eventually grep -q cancelled screen
    same "$(muster tasks 1 --json | jq -r '.[].state')" running cancelled
    printf '\033' >&"$keys"
    eventually grep -q 'cancelled[^H]* slow' screen # in one row of the list
    kill -STOP "$coordinator"
    eventually grep -q 'these figures are [0-9]* s old' screen
    kill -CONT "$coordinator"
    printf q >&"$keys"
    finish
}

@test "a job that ends late is listed first, and every job and task can be reached" {
    require curl
    serve --slots 2
    muster submit --name long 'eventually test -e go; false' ::: 1
    for i in {2..23}; do muster submit "true # job$i" ::: 1; done
    eventually view_has '.totals.open_jobs == 1'
    touch go
    eventually view_has '.jobs[0].name == "long" and .jobs[0].state == "failed"'
    view_has '(.jobs | length) == 20 and .totals.all_jobs == 23'
    view_has '.detail.summary.command == "true # job2"' 2
    start_web
    answers 'jobs?limit=2&cursor=10' '(.rows | map(.id)) == [9, 8] and .next == 8'
    answers 'jobs?search=job2' '(.rows | map(.id)) == [23, 22, 21, 20, 2] and .next == 0'
    ended 'case {} in 1) seq 300000 ;; 2) printf "10%%\r99%%\r\n" ;; *) printf "\377 bad\n" >&2; false ;; esac' ::: 1 2 3 4
    answers 'task?job=24&seq=1' '.output | .cut and (.stdout | endswith("\n300000\n") and length < 40000)'
    answers 'task?job=24&seq=2' '.output.stdout == "99%\n"'
    answers "tasks?job=24&group=$(muster top --json 24 | jq -r '.detail.failures[0].key')" '(.rows | map(.seq)) == [3, 4]'
    muster submit 'seq 1000000; echo last >&2; sleep 60 #' ::: 1
    eventually answers 'task?job=25&seq=1' '.output | (.stdout | endswith("\n1000000\n")) and .stderr == "last\n"'
    for bad in 'tasks?job=24&states=x' 'tasks?job=24&group=zz' 'tasks?job=24&stage=x' 'tasks?job=' 'task?job=24&seq=9' 'task?job=24'; do
        same "$(status_of "$site/$bad&$key")" 502
    done
    for bad in 'pause&target=25/1' 'cancel&target=25/' 'cancel&target=25/x/1' 'retry&target=25/1'; do
        same "$(status_of -X POST "$site/steer?$key&action=$bad")" 409
    done
    job_has 25 '.state == "running"'
}

@test "the last round of a job takes as long as its tasks do" {
    serve --slots 4
    muster submit 'sleep 4 #' ::: {1..5}
    # By the rate alone, the fifth task would take one second.
    eventually view_has '.jobs[0] | .done == 4 and .estimate_s >= 3'
}

@test "a job names the worker that it shuts out, which a cancel sets free" {
    serve --slots 1
    worker bad
    muster submit --setup '[ "$MUSTER_NODE" != bad ]' 'sleep 30 #' ::: {1..9}
    eventually view_has '.jobs[0].reasons[0] | startswith("bad is quarantined")'
    node_is bad quarantined
    muster cancel 1
    eventually job_has 1 '.state == "cancelled"'
    node_is bad ready
    muster submit '[ "$MUSTER_NODE" != bad ] || exit 127; sleep 30 #' ::: {1..30}
    eventually view_has '.jobs[0].reasons | any(startswith("bad gets no new tasks")) and any(startswith("the 1 slot "))'
}
