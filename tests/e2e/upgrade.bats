#!/usr/bin/env bats
# What the last release stored opens whole, and its programs lose nothing beside today's.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load coordinators
load search

release=e52704c
release_directory=$MUSTER_BUILD/release-$release

setup_file() {
    git -C "$BATS_TEST_DIRNAME" cat-file -e "$release^{commit}" || return 0
    "$BATS_TEST_DIRNAME/../../scripts/build-release" "$release" "$release_directory"
}

# released COMMAND...: with the release's programs in place of today's.
released() {
    [[ -d $release_directory ]] || skip "the history of the repository is missing"
    PATH=$release_directory/build/bin:$release_directory/build/tests:$PATH "$@"
}

# gated NAME: prints the start of a task that waits for the file NAME-ITEM, and notes that in ./ran.
gated() {
    echo "eventually test -e $PWD/$1-{} && echo $1-{} >>$PWD/ran &&"
}

# ran_once NAME-ITEM...: these tasks got past their gates, each once.
ran_once() {
    same "$(sort ran)" "$@"
}

# Three stages. The middle one prints more than the ledger itself would hold.
write_stages() {
    cat >job.yaml <<YAML
stages:
  - name: list
    run: echo {}
    items: [10000, 20000, 30000]
  - name: make
    run: $(gated make) seq {}
    after: list
  - name: count
    run: $(gated count) echo {} \$(wc -l)
    each: make
YAML
    touch make-10000 make-20000 count-10000
}

# The coordinator dies, and only then does the task that waits for this gate end on worker w1,
# whose home comes to hold that text.
finish_unheard() {
    kill -9 "$coordinator"
    eventually gone "$coordinator"
    touch "$1"
    eventually grep -rqa "$2" "$BATS_TEST_TMPDIR/w1"
}

@test "a pool goes on in mid-job, with its files, stages, login, value and unsent results" {
    require jq
    released serve
    released worker w1 --slots 4
    local w1=$started
    released at laptop login "$(released muster invite --role user)"
    released muster value set model v7
    finished=$(released muster submit seq ::: 50000 3)
    released muster wait "$finished"

    echo shared >base
    for item in early unsent late; do echo "$item" >"$item"; done
    touch copy-early
    files=$(released at laptop submit -j1 --basefile base --transferfile {} --return {}.out \
        "$(gated copy) cat base {} >{}.out && tr a-z A-Z <{}" ::: early unsent late)
    eventually released job_has "$files" '.done == 1 and .running == 1'
    write_stages
    stages=$(released muster submit --job job.yaml)
    eventually released job_has "$stages" '.done == 6'
    finish_unheard copy-unsent UNSENT
    started=$w1
    stop TERM
    rm base early unsent late

    serve
    MUSTER_HOME=$BATS_TEST_TMPDIR/w1 start muster join --slots 4 2>>w1.log
    touch copy-late make-30000 count-20000 count-30000
    at laptop wait "$files"
    same "$(at laptop output "$files")" EARLY UNSENT LATE
    muster fetch "$files"
    same "$(cat early.out unsent.out late.out)" shared early shared unsent shared late
    muster wait "$stages"
    same "$(muster output "$stages")" '10000 10000' '20000 20000' '30000 30000'
    muster output "$finished" | cmp - <(seq 50000 && seq 3)
    same "$(muster value get model)" v7
    ran_once copy-{early,late,unsent} count-{1,2,3}0000 make-{1,2,3}0000
    same "$(muster nodes --json | jq -r '.[].name | select(. != "hub")')" w1
    (($(muster submit echo ::: new) > stages))
}

@test "a pool grows to three coordinators, and its worker and its login need no new token" {
    require jq
    released serve
    released worker w1
    local w1=$started
    released at laptop login "$(released muster invite --role user)"
    job=$(released at laptop submit seq ::: 50000)
    released muster wait "$job"
    released muster value set model v7
    started=$w1 stop TERM
    started=$coordinator stop TERM

    serve
    MUSTER_HOME=$BATS_TEST_TMPDIR/w1 start muster join 2>>w1.log
    add_coordinators b c
    eventually node_is w1 ready
    eventually at laptop nodes
    started=$coordinator stop KILL
    eventually at laptop output "$job" | cmp - <(seq 50000)
    same "$(eventually at laptop run --pool 'echo $MUSTER_NODE {}' ::: again)" 'w1 again'
    same "$(at laptop value get model)" v7
}

# Leaves a stopped pool with a login, a token in $unused, and a revoked login whose token is $spent.
admit_with_release() {
    released serve
    released at laptop login "$(released muster invite --role user)"
    spent=$(released muster invite --role user --uses 1)
    released at stolen login "$spent" --name stolen
    unused=$(released muster invite --role user --uses 1)
    released muster revoke stolen
    stop TERM
    roster=$MUSTER_HOME/pool/gate/roster
    cp "$roster" roster
}

@test "a login, an unused token and a revocation move into the ledger, once" {
    admit_with_release
    # The record that a crash tore was never acknowledged.
    head -c 256 /dev/zero >>"$roster"
    serve
    [[ ! -e $roster ]]
    at laptop nodes
    run ! at stolen nodes
    mentions "$output" revoked
    at newcomer login "$unused" --name newcomer
    at laptop users --json | holds 'length == 3 and all(.role == "admin")'
    at newcomer invite
    stop KILL

    # As if the upgrade had been cut short just before it removed the file.
    cp roster "$roster"
    serve
    [[ ! -e $roster ]]
    at laptop nodes
    at newcomer nodes
    run ! at stolen nodes
    mentions "$output" revoked
    for token in "$spent" "$unused"; do
        run ! at latecomer login "$token" --name latecomer
        mentions "$output" 'used up'
    done
}

@test "a damaged list of tokens stops the upgrade, which succeeds once it is put back" {
    admit_with_release
    printf spoilt | dd of="$roster" bs=1 seek=100 conv=notrunc status=none
    run ! bounded muster serve
    mentions "$output" 'roster is damaged at record 1'
    cp roster "$roster"
    serve
    at laptop nodes
}

@test "a worker of the release works or hears of the versions, and loses no result" {
    require jq
    released serve
    released worker w1
    local w1=$started
    job=$(released muster submit "$(gated shout) echo {} | tr a-z A-Z" ::: unsent)
    eventually released job_has "$job" '.running == 1'
    finish_unheard shout-unsent UNSENT

    serve
    delivered_or_told() {
        job_has "$job" '.done == 1' || grep -qi 'protocol' w1.log
    }
    eventually delivered_or_told
    kill "$w1" || true
    eventually gone "$w1"
    MUSTER_HOME=$BATS_TEST_TMPDIR/w1 start muster join --slots 1 2>>w1.log
    muster wait "$job"
    same "$(muster output "$job")" UNSENT
    ran_once shout-unsent
}

@test "a client and a coordinator of different releases work together, or say why not" {
    require jq
    works_or_is_told() {
        run "$1" muster run --pool echo ::: heard
        if ((status == 0)); then
            same "$output" heard
        else
            mentions "$output" 'protocol'
            same "$("$2" muster status --json | jq length)" "$3"
        fi
    }
    today() { "$@"; }
    released serve --slots 1
    works_or_is_told today released 0
    before=$(released muster status --json | jq length)
    stop TERM
    serve --slots 1
    works_or_is_told released today "$before"
}

@test "an unfinished run is listed, reported and resumed" {
    require jq
    touch copy-a copy-bad
    batch=(-j1 --output '{}.out' "$(gated copy) test {} != bad && echo {} >{out}" ::: a bad b c)
    released start muster run "${batch[@]}"
    counts_are() {
        muster status --json | holds ".[0] | [.done, .failed] == $1"
    }
    eventually released counts_are '[1, 1]'
    stop KILL

    counts_are '[1, 1]'
    id=$(muster status --json | jq -r '.[0].id')
    mentions "$(muster status "$id")" bad
    muster report "$id" >page
    mentions "$(<page)" bad
    touch copy-b copy-c
    run -1 muster run --resume "${batch[@]}"
    same "$(cat ./*.out)" a b c
    ran_once copy-{a,b,bad,c}
    counts_are '[3, 1]'
}

@test "a migrated ledger has the tables and indexes of a new one" {
    require sqlite3
    released muster run --ledger old.db true ::: 1
    muster run --ledger old.db --resume true ::: 1 2
    muster run --ledger new.db true ::: 1
    local shape="SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY 1, 2;
        SELECT sql FROM sqlite_master WHERE type = 'index' ORDER BY name; PRAGMA user_version"
    same "$(sqlite3 old.db "$shape")" "$(sqlite3 new.db "$shape")"
    mentions "$(sqlite3 new.db "$shape")" 'attempt.*peak_bytes'
}

@test "a finished run is continued under another command, and a job log is resumed" {
    require jq
    released muster run --joblog log echo ::: a "it's" 'b c'
    id=$(muster status --json | jq -r '.[0].id')
    run -0 --separate-stderr muster run --resume-from "$id" echo new ::: a "it's" 'b c' d
    same "$output" 'new d'
    run -0 --separate-stderr muster run --joblog log --resume echo ::: a "it's" 'b c' e
    same "$output" e
}

@test "an unfinished job in stages is resumed" {
    require jq
    write_stages
    released start muster job -j4 job.yaml >/dev/null
    has_done() {
        muster status --json | holds ".[0].done == $1"
    }
    eventually released has_done 6
    stop KILL

    has_done 6
    touch make-30000 count-20000 count-30000
    run -0 --separate-stderr muster job --resume job.yaml
    same "$output" '10000 10000' '20000 20000' '30000 30000'
    ran_once count-{1,2,3}0000 make-{1,2,3}0000
}

@test "a checkpoint resumes once the user vouches for it" {
    export SLOW=$PWD
    released start searcher 20000 --slots 2 --checkpoint saved >out
    eventually met 2 2
    stop TERM
    mentions "$(<out)" '^suspended [1-9]'
    touch go
    run -1 bounded searcher 20000 --checkpoint saved
    mentions "$output" 'does not say which build.*--checkpoint-trust'
    same "$(bounded searcher 20000 --checkpoint saved --checkpoint-trust)" "$(complete_to 20000)"

    # No number is met now, so the total can only come from the file.
    released bounded searcher 10 --checkpoint whole
    rm go met
    same "$(bounded searcher 10 --checkpoint whole --checkpoint-trust)" "$(complete_to 10)"
    [[ ! -e met ]]
}

@test "a job that has finished is run again, since its output was not kept" {
    printf '%s\n' stages: '- {name: a, run: seq, items: [20000]}' >job.yaml
    released muster job job.yaml >first
    muster job --resume job.yaml | cmp - first
}

@test "a pool's stages that wait behind a barrier still cut their input as they were told to" {
    require jq
    cat >job.yaml <<YAML
stages:
  - {name: list, run: "$(gated list) printf a:1,b:2,c:3,stop,d:4", items: [x]}
  - {name: swap, run: "echo {2}{1}", after: list, delimiter: ",", colsep: ":", eof: stop}
  - {name: plain, run: echo, after: swap}
  - {name: pairs, run: "paste -sd+", after: plain, pipe: true, max-args: 2}
YAML
    released serve
    job=$(released muster submit --job job.yaml)
    stop TERM
    touch list-x
    serve --slots 2
    muster wait "$job"
    same "$(muster output "$job")" 1a+2b 3c
}
