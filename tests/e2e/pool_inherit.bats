#!/usr/bin/env bats
# What a pool's task takes from its submitter, and what a restarted node takes from its last start.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load helper
load pool

@test "a task has the submitter's libraries, locale and paths" {
    serve
    VIRTUAL_ENV=/stale LC_ALL=C worker w
    mkdir -p env/lib data
    unset LC_ALL
    export CONDA_PREFIX=$PWD/env CONDA_DEFAULT_ENV=lab LD_LIBRARY_PATH=$PWD/env/lib LANG=C.UTF-8
    export TZ=UTC+3 OMP_NUM_THREADS=3 GENOMES=$PWD/data:/gone/away RESULTS=$PWD/data/new
    local task='echo $CONDA_PREFIX $CONDA_DEFAULT_ENV $LD_LIBRARY_PATH $OMP_NUM_THREADS $GENOMES'
    task+=' $RESULTS ${VIRTUAL_ENV-none} $(date +%z) $(printf {} | wc -m)'
    same "$(muster run --pool "$task" ::: é)" "$(muster run "$task" ::: é)"
    mentions "$(muster run --pool "$task" ::: é)" 'lab .* none -0300 1$'
}

@test "what could be a secret goes only when it is named" {
    serve
    worker w
    export API_TOKEN=hush1 FLAVOUR=hush2 AWS_SECRET=/hush3/K7MDENG+bPxR CONDA_TOKEN=hush4
    export DATABASE=postgres://me:hush5@db/x LC_SECRET=hush6 QUERY='/tmp/x?key=hush7' KEY=/hush8
    run -0 muster run --pool -N0 env ::: 1
    mentions "$output" MUSTER_SEQ=1
    run -1 grep -r hush - "$MUSTER_HOME/pool" <<<"$output"
    same "$(muster run --pool --env FLAVOUR -N0 'echo $FLAVOUR' ::: 1)" hush2
}

@test "a variable that the job expands goes along, unless its name is a secret's" {
    serve
    USER=theirs HOSTNAME=there API_TOKEN=own worker w
    export MODE=fast MOD=unused LEVEL=2 STAGE=early INNER=deep API_TOKEN=hush
    # shellcheck disable=SC2317
    inner() { echo "$INNER"; }
    export -f inner
    same "$(USER=mine HOSTNAME=here muster run --pool --setup 'echo ${STAGE:-none} >stage' -N0 \
        'echo $MODE $((LEVEL + 1)) $(inner) $USER $HOSTNAME $(env | grep -c =unused)' ::: 1)" \
        'fast 3 deep theirs there 0'
    same "$(<stage)" early
    run -255 muster run --pool 'echo $API_TOKEN >{}' ::: ran
    mentions "$output" 'add --env API_TOKEN'
    [[ ! -e ran ]]
    same "$(muster run --pool --env API_TOKEN -N0 'echo $API_TOKEN' ::: 1)" hush
    unset API_TOKEN
    same "$(muster run --pool -N0 'echo $API_TOKEN' ::: 1)" own
}

@test "the variables of a machine or a session stay the worker's" {
    serve
    DISPLAY=:1 SLURM_SUBMIT_DIR=/ worker w
    mkdir elsewhere
    local task='echo $HOME $TMPDIR $DISPLAY $SLURM_SUBMIT_DIR ${XDG_RUNTIME_DIR-} ${CUDA_VISIBLE_DEVICES-}'
    same "$(HOME=$PWD/elsewhere TMPDIR=$PWD/elsewhere DISPLAY=:2 SLURM_SUBMIT_DIR=$PWD \
        XDG_RUNTIME_DIR=$PWD CUDA_VISIBLE_DEVICES=7 muster run --pool -N0 "$task" ::: 1)" \
        "$HOME $TMPDIR :1 /"
}

@test "the bash functions that a command calls go along, and no others" {
    serve
    worker w
    # shellcheck disable=SC2317
    {
        greet() { decorate "$1"; }
        decorate() { echo "<$1>"; }
        private() { :; }
    }
    export -f greet decorate private
    same "$(muster run --pool 'greet {}; declare -F | grep -c priv || true' ::: x)" '<x>' 0
}

@test "a task has the submitter's umask, niceness and limits, as far as the worker allows" {
    serve
    ulimit -n 900
    worker w
    local task='umask; nice; ulimit -Sn; ulimit -Ss; touch {}; stat -c %a {}'
    (
        umask 027
        ulimit -Sn 321 -Ss 4000
        same "$(bounded nice -n 5 muster run --pool "$task" ::: a)" \
            "$(bounded nice -n 5 muster run "$task" ::: b)"
    )
    same "$(stat -c %a a)" 640
    prlimit --pid "$(pgrep -P "$started")" --nofile=500:500
    prlimit --pid "$started" --nofile=500:500
    same "$(muster run --pool -N0 'ulimit -Sn' ::: 1)" 500
}

hides_token() {
    [[ $(tr '\0' ' ' <"/proc/$1/cmdline") == muster\ *\*\*\** ]] &&
        ! grep -qaF -- "${2: -20}" "/proc/$1/cmdline"
}

@test "a token leaves the command line of join, of its guardian and of login" {
    serve
    worker w
    hides_token "$started" "$token"
    hides_token "$(pgrep -P "$started")" "$token"

    at detached join "$token" --name detached --detach
    local process found=0
    for process in /proc/[0-9]*; do
        [[ $process/cwd -ef . && $(tr '\0' ' ' <"$process/cmdline") == *--detach* ]] || continue
        echo "${process#/proc/}" >>pids
        hides_token "${process#/proc/}" "$token"
        found=1
    done
    ((found))

    local pass
    pass=$(muster invite --role admin)
    kill -STOP "$coordinator"
    MUSTER_HOME=$BATS_TEST_TMPDIR/user start muster login "$pass" --name user
    eventually hides_token "$started" "$pass"
    kill -CONT "$coordinator"
    finish
    same "$status" 0
}

@test "serve and join keep the options of their last start" {
    serve --have 'licence=2'
    worker w --slots 3 --have "disks=5"
    stop TERM
    started=$coordinator stop TERM
    start muster serve 2>serve.log
    coordinator=$started
    MUSTER_HOME=$BATS_TEST_TMPDIR/w start muster join 2>w.log
    eventually grep -q 'joined.*3 slots' w.log
    mentions "$(<serve.log)" "keeping.*--listen=127.0.0.1:$port"
    same "$(node_field hub '"\(.slots) \(.resources.licence)"')" '0 2'
    eventually node_is w ready
    same "$(node_field w .resources.disks)" 5

    started=$coordinator stop TERM
    start muster serve --slots 1 2>serve.log
    eventually grep -q "serving on port $port" serve.log
    same "$(node_field hub .slots)" 1
    stop TERM
    start muster serve --forget-options 2>serve.log
    eventually grep -q 'this machine alone' serve.log
}

@test "output --json and --results hold every byte, in valid UTF-8" {
    require python3
    serve --slots 1
    python3 -c 'import random, sys
random.seed(1)
sys.stdout.buffer.write(bytes(range(256)) + "aé€😀\u202e".encode() * 30000 +
    b"\xed\xa0\x80\xc0\x80\xf4\x90\x80\x80" + random.randbytes(99999) + b"\xe2\x82")' >bytes
    muster run --pool --results rows.json 'cat bytes # {}' ::: $'caf\xe9' >/dev/null
    muster output 1 --json >>rows.json
    muster report 1 --json >report.json
    python3 -c 'import json
raw = lambda text: text.encode("utf-8", "surrogateescape")
rows = [json.loads(line.decode("utf-8")) for line in open("rows.json", "rb")]
assert len(rows) == 2
for row in rows:
    assert raw(row["Stdout"]) == open("bytes", "rb").read()
    assert raw(row["V"][0]) == b"caf\xe9"
assert raw(json.load(open("report.json", encoding="utf-8"))[0]["args"][0]) == b"caf\xe9"'
}
