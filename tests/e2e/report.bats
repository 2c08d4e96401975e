#!/usr/bin/env bats
# muster report
# shellcheck disable=SC2016,SC2154

load helper
load pool

# The text of page.html, on one line.
page_text() {
    sed '1,/<.style>/d; s/<[^>]*>/ /g' page.html | tr -s ' \n' ' '
}

@test "the sums of a run are right, and its words stay text" {
    run -1 muster run --ledger ledger -j2 --retries 2 '[ {#} != 3 ] # <u>c</u>' ::: a '<u>b</u>' c
    # Slot 1 has a from 0 to 4, and then nothing. Slot 2 has c, a gap, c again, and b until 10.
    sqlite3 ledger "UPDATE job SET started_unix_us = 1e6;
        WITH plan(of, try, lane, at, length) AS (VALUES (1,1,1,0,4), (3,1,2,1,1), (3,2,2,3,2), (2,1,2,5,5))
        UPDATE attempt SET slot = lane, start_unix_us = (3 + at) * 1e6, runtime_us = length * 1e6
        FROM plan WHERE task = of AND number = try"
    muster report --ledger ledger >page.html
    for part in 'Elapsed 10 s after a wait of 2 s' 'Work 12 s 4 attempts' 'Use of slots 60.0% 2 slots' \
        'succeeded 9 s 45.0%' 'failed 2 s 10.0%' 'tried again 1 s 5.0%' 'first task 1 s 5.0%' \
        'Between tasks 1 s 5.0%' 'last tasks 6 s 30.0%' 'Longest 1 s 2 s 5 s 5 s 5 s' 'local 2 2 1 1 3 s 60.0%' \
        'Of median 2 &#60;u&#62;b&#60;/u&#62; local 5 s 2.5' '1 exit status 1 task 3 . c'; do
        mentions "$(page_text)" "$part"
    done
    grep -qF '<rect class=c0 x=610.0 y=102.0 width=499.2' page.html
    run -1 grep -E '<u>|<script|src=|href=|url\(' page.html
    same "$(muster report --ledger ledger --csv | tail -1 | cut -d, -f1-12)" ',3,failed,c,2,:,2,1970-01-01T00:00:06.000Z,2.000000,1,0,'
}

@test "no cell of the CSV is a formula, and the JSON has each value as it was" {
    values=('=1+1' '+1' '@a' ' -a' -2.5 'a;=b' 'say "x", y' $'\t=a\nb' 'é')
    muster run ': #' ::: "${values[@]}"
    muster report --csv >table.csv
    same "$(sqlite3 :memory: '.import --csv table.csv t' 'SELECT args FROM t')" \
        "'=1+1" "'+1" "'@a" "' -a" -2.5 "a;'=b" 'say "x", y' '\x09=a\nb' 'é'
    same "$(muster report --json | jq -r '.[].args[0]')" "${values[@]}"
}

@test "a failure that a resumed run has mended is gone, and endless causes share a group" {
    run -3 muster run --ledger ledger '[ -e {} ]' ::: a b c
    touch a
    run -2 muster run --ledger ledger --resume-failed '[ -e {} ]' ::: a b c
    muster report ledger >page.html
    mentions "$(page_text)" 'Failures 2 exit status 1 task 2 . b . task 3 . c . $'
    touch b
    run -1 muster run --ledger ledger --retry-failed '[ -e {} ]'
    muster report ledger >page.html
    mentions "$(page_text)" 'Failures 1 exit status 1 task 3 . c . $'
    run -101 muster run -j2 'exit {}' ::: {1..210}
    muster report >page.html
    mentions "$(page_text)" 'Failures 10 other causes'
}

@test "a pool's job has every task of every stage, and its page does not grow with them" {
    serve --slots 2
    seq 6000 | muster submit --function muster-example-functions:nothing
    printf 'stages:\n- {name: x, run: echo, items: [1, 2]}\n- {name: y, run: "echo why >&2; false", after: x}\n' >job.yaml
    muster submit --job job.yaml
    run -2 muster wait 2
    muster wait 1
    same "$(muster report 1 --csv | cut -d, -f2 | tail -n +2)" "$(seq 6000)"
    same "$(muster report 1 --csv 2>&1 | head -1 | cut -d, -f1-3)" stage,seq,state
    muster report 1 >page.html
    mentions "$(page_text)" 'Tasks done 6,000 of 6,000 .* hub [12] 6,000 0'
    (($(wc -c <page.html) < 50000))
    same "$(muster report 2 --json | jq -r '.[] | .stage + .args[0] + .state')" x1done x2done y1failed y2failed
    muster report 2 >page.html
    mentions "$(page_text)" 'Failures 2 exit status 1: why y task 1 . 1 . on hub why'
}

@test "each cause has all its tasks, and the CSV each error line" {
    run -8 muster run 'case {} in m*) echo "no file {}" ;; *) echo "=malformed {}" ;; esac >&2; false' ::: m{1..5}.csv x{1..3}.csv
    muster report >page.html
    mentions "$(page_text)" 'Failures 5 exit status 1: no file .* and 2 more 4 m4.csv no file m4.csv 5 m5.csv .* 3 exit status 1: =malformed'
    same "$(muster report --csv | cut -d, -f15,16 | sed -n '1,2p; $p')" \
        error,exact_state '"no file m1.csv",failed' "\"'=malformed x3.csv\",failed"
}

@test "usage is set against what was reserved, with the options that would have fitted" {
    muster run --ledger ledger --cpus 0.5 --mem 100M ': #' ::: 1 2
    sqlite3 ledger 'UPDATE attempt SET runtime_us = 1e7, cpu_us = iif(task = 1, 2e6, 18e6), peak_bytes = iif(task = 1, 50, 250) << 20'
    muster report --ledger ledger >page.html
    mentions "$(page_text)" 'Cores 0.5 1 1.8 1 Memory 100 MB 150 MB 250 MB 1 This would have fitted: --cpus 2 --mem 300M'
}

@test "an attempt that runs has its node, and a lane of its own" {
    serve --slots 2
    muster submit '[ {} = 1 ] || sleep 60' ::: 1 2 3 4
    eventually job_has 1 '.done == 1 and .running == 2'
    eventually eval '[[ $(muster report 1 --csv | grep -c running) == 2 ]]'
    same "$(muster report 1 --csv | sed -n 3p | cut -d, -f3,5,6,10,16)" unfinished,1,hub,,running
    muster report 1 >page.html
    mentions "$(page_text)" 'Attempts still running .* hub 2 1 0 0 '
    same "$(grep -o '<rect class=unended [^>]*' page.html | cut -d' ' -f4 | sort -u | wc -l)" 2
}

@test "what cannot be reported is named" {
    run -255 muster report
    mentions "$output" 'no local runs'
    echo text >other
    run -255 muster report --ledger other
    mentions "$output" 'no ledger'
    muster run true ::: 1
    run -255 bash -c 'muster report >/dev/full'
    mentions "$output" 'No space'
    run -255 on_terminal 'muster report'
    mentions "$output" '>report.html'
}
