#!/usr/bin/env bats
# The examples under docs/, taken from the pages and typed into a shell. Each test supplies the
# files and programs that its page imagines, and says what it changes or leaves out.
# shellcheck disable=SC2016,SC2154

load helper
load pool

root=$BATS_TEST_DIRNAME/../..

# page NAME: the path of that page, in whichever part of the manual.
page() {
    if [[ $1 == README ]]; then echo "$root/README.md"; else find "$root/docs" -name "$1.md"; fi
}

# examples PAGE: its sh blocks and indented blocks. Of a transcript, only what follows each prompt.
examples() {
    awk '/^```/ { fenced = !fenced; shell = /^```sh$/; next }
        fenced { if (shell) print; next }
        !sub(/^    /, "") { transcript = 0; next }
        sub(/^\$ /, "") { transcript = 1; print; next }
        !transcript' "$(page "$1")"
}

# listing PAGE LANGUAGE: its first block in that language.
listing() {
    awk -v fence="\`\`\`$2" '/^```/ { shown = $0 == fence && !seen++; next } shown' "$(page "$1")"
}

# follow PAGE [SED-SCRIPT]: every line must succeed, and none gets the real ssh.
follow() {
    mkdir -p guards
    ln -sf /bin/false guards/ssh
    local PATH=$PWD/guards:$PATH
    examples "$1" | sed -E "${2-}" >typed
    grep -q '^[^#]' typed
    run -0 bounded bash -e -o pipefail -c "${prelude-}"$'\nset -v\n'"$(<typed)" </dev/null
}

# program NAME SHELL-CODE
program() {
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

# Every SSH host is this machine, with a home of its own.
pretend_hosts() {
    program ssh 'while [ $# -gt 2 ]; do shift; done; mkdir -p "$HOME/$1"; cd "$HOME/$1"
        MUSTER_HOME=$PWD exec sh -c "$2"'
    export PARALLEL_SSH=$PWD/ssh
}

# The library of this build, which may need the sanitizers.
offer_library() {
    cmake --install "$MUSTER_BUILD" --prefix "$PWD/prefix" --component library
    PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name muster.pc)")
    export PKG_CONFIG_PATH LD_LIBRARY_PATH=$PKG_CONFIG_PATH/..
    [[ ${MUSTER_SANITIZE-} != 1 ]] || prelude='cc() {
        [[ $1 == -static ]] || command cc -fsanitize=address,undefined "$@" # ASan has no such form
    }'
}

# A node that a page starts goes to the background, in the home $HOME/N for the Nth.
detach_nodes() {
    token=$(muster invite) user_token=$(muster invite --role admin)
    export token user_token
    prelude='muster() {
        case $1 in
        join) export MUSTER_HOME=$HOME/$((++n)) MUSTER_TOKEN=$token; command muster "$@" --name "n$n" --detach ;;
        login) MUSTER_HOME=$HOME/user command muster "$@" --name user ;;
        *) command muster "$@" ;;
        esac
    }'
}

# What was detached is nobody's child, and is known by its directory.
teardown() {
    cd "$BATS_TEST_TMPDIR/work" || return
    pgrep -x muster >>pids || true
    kill_started
}

@test "balance.md and simulator.md, at small sizes" {
    follow balance 's/--svg/--runs 1 &/; s/100,1000/10,20/; s/:1000/:10/; s/16,256/4/
        s/uts:T1,uts:T3 --runs 3/uts:T3 --runs 1 --policy rp/'
    grep -q '<svg' chart.svg
    follow simulator 's/1\.\.1000/1..3/; s/10000/30/'
    mentions "$output" trace_hash\"
}

@test "sandbox.md" {
    require bwrap
    require_namespaces
    serve
    detach_nodes
    mkdir lab genomes
    follow sandbox 's|/data/||g; s/TOKEN//'
    echo read >lab/reads.fq
    run -0 muster each 'cat lab/reads.fq; echo "$HOME"'
    mentions "$output" '^/muster/home$'
}

@test "code.md" {
    serve --slots 1
    worker w1
    ln -s "$MUSTER_BUILD" build
    mkdir examples
    cp -r "$root/examples/rsa" examples
    cp build/examples/matrix/{matrix.so,tile.c,numbers.h} .
    echo 5 | tee a.txt >b.txt
    printf '#include <stdio.h>\nint main(int c, char **v) { printf("found %%s\\n", v[c - 1]); }\n' >search.c
    follow code 's/149 30/21 2/'
    mentions "$output" '^found 3$'
    mentions "$output" '^25$'
    mentions "$output" '^15 22$'
}

@test "files.md, jobs.md and stages.md" {
    serve --slots 2
    mkdir model scans logs archive
    echo read >model/words
    echo page >scans/1.png
    program ocr 'cat "$1/words" "$2"'
    follow files
    same "$(<scans/1.txt)" read page

    program simulate '[ "$1" != 2 ] || ! mkdir tried 2>/dev/null || { echo unlucky >&2; exit 1; }; echo "$1"'
    follow jobs
    mentions "$output" '^unlucky$'
    same "$(<results)" 1 2 3
    same "$(grep -x '[456]' <<<"$output" | sort)" 4 5 6

    seq 3 | gzip >logs/a.gz
    listing stages yaml >job.yaml
    same "$(muster job job.yaml)" 'logs/a.gz 3'
}

@test "workflows.md" {
    listing workflows yaml >sort.yaml
    printf '%s\n' plum apple >a.txt
    echo fig >b.txt
    follow workflows
    same "$(grep -v '^muster job\|^echo' <<<"$output")" "$(sed -n 's/^    \([ms][a-z].*: \)/\1/p' "$(page workflows)")"
    same "$(<all.txt)" apple fig plum
}

@test "functions.md, without the debugger" {
    offer_library
    pretend_hosts
    listing functions c >maths.c
    follow functions 's/1000000/12/; s/^gdb --args //'
    same "$(grep -cx 144 <<<"$output") $(grep -cx 9 <<<"$output")" '2 4'
}

@test "library.md and messages.md, without MPI" {
    offer_library
    serve --slots 3
    listing library c >queens.c
    follow library 's/queens 16/queens 6/; s/^mpirun -n 64 (.*) 20/\1 6/
        s/\$\(pkg-config --cflags --libs muster\)/& -Wl,-rpath,$LD_LIBRARY_PATH/'
    same "$(grep -cx 'solutions 4' <<<"$output")" 3
    listing messages c >square.c
    for name in lookup-server client; do program "$name" 'exec ./square'; done
    follow messages '/^mpirun/d; s/muster submit/muster run --pool/
        1i cc square.c $(pkg-config --cflags --libs muster) -Wl,-rpath,$LD_LIBRARY_PATH -o square'
    same "$(grep -cx 144 <<<"$output")" 3
}

@test "cluster.md, as far as it needs no Slurm" {
    require mpirun.openmpi
    program simulate 'echo "seed $1"'
    seq 3 >seeds.txt
    follow cluster '/^mpirun -n|sample\.db/!d; s/^mpirun/&.openmpi --allow-run-as-root --oversubscribe/'
    same "$(grep -cx 'seed 3' <<<"$output")" 2
}

@test "ssh.md's single run, and voting.md" {
    pretend_hosts
    echo text >a.log
    follow ssh '/^muster (up|down)/d'
    same "$(zcat a.log.gz)" text

    serve --slots 1
    worker w1
    for name in simulate solve measure render; do program "$name" "echo $name \$1"; done
    program numdiff 'cmp "$3" "$4"'
    touch a.in
    program ssh 'while [ $# -gt 2 ]; do shift; done; MUSTER_HOME=$HOME/$1 exec sh -c "$2"'
    PATH=$PWD:$PATH follow voting 's/\.\.[0-9]+\}/..4}/'
    same "$(grep -cxE 'simulate 4|solve a.in|measure y|render 4' <<<"$output")" 6
}

@test "idle.md and install.md, with a stand-in for crontab" {
    serve
    detach_nodes
    program crontab '[ "$1" != - ] || cat >>tables'
    follow idle '/^muster up/d; s/TOKEN/$token/'
    eventually node_is n1 owner-busy
    PATH=$PWD:$PATH follow install '/^micromamba create/,/^micromamba run/d; s/^muster join/n=10; &/'
    grep -q '^@reboot' tables
}

@test "relays.md and topologies.md, on loopback" {
    serve
    detach_nodes
    prelude+=$'\n''relay() { MUSTER_HOME=$hub muster nodes --json | jq -ner "input | INDEX(.name).n1.address"; }
        hub=$MUSTER_HOME; export -f relay; export hub'
    follow relays 's/0\.0\.0\.0:7070.*/127.0.0.1:0 --slots 0; eventually relay/; s/login[12]:7070/$(relay)/g'
    eventually node_is n2 ready
    mentions "$(muster nodes)" '^ +`- n2'
    prelude='' follow topologies
    mentions "$output" "^$((3 * $(nproc)))\$"
    grep -q '<svg' tree.svg
}

@test "locks.md and match.md" {
    serve --slots 2
    for name in migrate.sh matlab fit; do program "$name" "echo ran $name"; done
    touch a.mat
    PATH=$PWD:$PATH follow locks 's/salesman 40/salesman 8/'
    same "$(grep -cxE 'ran (migrate.sh|matlab|fit)|v7' <<<"$output")" 4

    mkfifo ending
    program redis-server 'cat ending'
    PATH=$PWD:$PATH follow match 's/-- redis-server/& \&/; $a : >ending; wait $!'
    mentions "$output" "^$(hostname):6379\$"
}

@test "graphs.md" {
    require cc
    serve --slots 2
    offer_library
    listing graphs c >count.c
    follow graphs
    mentions "$output" '^ *1000 total$'
    mentions "$output" '^1000 numbers$'
    same "$(muster output 2)" 'hello world'
    mentions "$(<results/counts)" '^ *1000 total$'
}

@test "people.md, with Ann in another home" {
    serve
    follow people 's/^muster login/MUSTER_HOME=$HOME\/ann &/'
    mentions "$output" '^ann +user +ann@'
}

@test "engines.md, with Snakemake left to engines.bats" {
    serve --slots 1 --have cpus=2
    printf '%s\n' a b >names.txt
    program simulate 'echo "$1"'
    { printf 'install:\n\t@echo "on $${MUSTER_NODE-this machine}"\n'; listing engines make; } >Makefile
    follow engines "/^snakemake/d; s|/usr/share/muster|$root/packaging|"
    same "$(<sorted.txt)" b a
    mentions "$output" '^success$'
    mentions "$output" '^on this machine$'
}

@test "operating.md, on loopback and with a stand-in for crontab" {
    program crontab '[ "$1" != - ] || cat >table'
    prelude='ssh() { MUSTER_HOME=$HOME/$1 "${@:2}"; }
        port() { grep -o "127[0-9.:]*" "$HOME/hub2/pool/options"; }'
    PATH=$PWD:$PATH follow operating 's/0.0.0.0:7070 --advertise [a-z2.]+/127.0.0.1:0/
        s/^muster join "\$token"/muster submit true ::: 1; token=$(muster invite); export MUSTER_HOME=$HOME\/w; & --name w/
        s/^muster invite --role/MUSTER_HOME=$HOME\/..\/state; muster wait 1; &/
        s/ --port 8400//; s/^muster web.*/& >address \& eventually has_lines 1 address; kill $!/
        s/^muster restore pool.backup/muster down; MUSTER_HOME=$HOME\/again; &/
        s/^muster redirect .*/MUSTER_HOME=$HOME\/w muster redirect "$(port)"; MUSTER_HOME=$HOME\/hub2/'
    export MUSTER_HOME=$HOME/hub2
    job_has 1 '.state == "done"'
    eventually node_field w .linked
}

@test "pool.md" {
    serve --slots 4
    program solver 'echo "$*"'
    follow pool '$a muster wait 1; muster output 1'
    mentions "$output" '^--rank 4 --side west$'
}

@test "views.md, without the tunnel" {
    serve --slots 1
    muster run --pool echo ::: shown
    follow views '/^ssh /d; s/ 12 / 1 /; s/^muster web.*/muster web >address \& eventually has_lines 1 address; kill $!/'
    grep -q 'http://127.0.0.1:' address
    grep -q '<svg' report.html
    grep -q shown tasks.csv
}

@test "the README's local runs" {
    for name in convert xz simulate train; do program "$name" "echo $name \$*"; done
    touch a.log a.png a.csv
    echo 7 >seeds.txt
    PATH=$PWD:$PATH follow README '/^(find .*)?muster run/!d; / -S | --pool /d; s/--gpus/--have gpus=1 --have mem=8G &/'
    [[ -e a.log.gz && -s a.csv.xz ]]
    same "$(grep -cxE 'simulate 3 7|train 0.01' <<<"$output")" 2
}
