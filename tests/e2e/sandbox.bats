#!/usr/bin/env bats
# What a confined task can and cannot do. sandbox_users.bats tests whose tasks are confined.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load sandbox
load code
load search

confining_pool() {
    serve
    lender w --sandbox --share "$BATS_TEST_TMPDIR/shared" "$@"
}

@test "a task sees the system, its shares and a /tmp of its own, and nothing of the account" {
    mkdir -m 777 reference
    echo genome >reference/fa
    echo hush >reference/private
    confining_pool --share reference:ro --hide reference/private
    run -0 task "
        id -u; cat $PWD/reference/fa; echo kept >$shared/file; echo own >/tmp/own; cat /tmp/own
        for place in /usr /etc / /dev $PWD $PWD/reference; do touch \$place/new 2>/dev/null && echo \$place; done
        cat $PWD/reference/private $PWD/w-home/secret $PWD/w-home/state/hosts/*/identity/* $MUSTER_HOME/pool/gate/* 2>/dev/null
        ls -d $TMPDIR/muster-* 2>/dev/null
        cat /proc/*/environ 2>/dev/null | grep -a hush
        grep -l 'joi[n]' /proc/*/cmdline
        grep -c : /proc/net/dev; ls /proc/self/fd | xargs"
    same "$output" "$((EUID ? EUID : 65534))" genome own 1 '0 1 2 3'
    same "$(<"$shared/file")" kept
    run -1 task "cp /bin/true $shared/true && chmod u+s $shared/true"
    [[ -x $shared/true && ! -u $shared/true ]]
    run -1 task 'unshare -U true'
}

@test "one sandbox takes task after task, which find nothing of each other" {
    confining_pool
    run -0 muster run --pool 'ls -A /tmp /dev/shm ~ | grep left; cat /proc/1/stat | cut -d" " -f22
        mkdir /tmp/left; touch scratch && rm scratch; touch /tmp/left/left /dev/shm/left ~/.left; chmod 0 /tmp/left; :' ::: 1 2 3
    same "${#lines[@]} $(uniq <<<"$output" | wc -l)" '3 1'
    run -0 muster run --pool "flock -n $shared/held true && echo free
        (setsid flock $shared/held sh -c 'touch $shared/{}; sleep 100' >/dev/null 2>&1 &)
        until [ -e $shared/{} ]; do sleep 0.01; done" ::: a b
    same "$output" free free
    same "$(task 'seq 3 > >(sleep 1.2; sort -r)')" 3 2 1
    eventually bash -c '! ls -d "$TMPDIR"/muster-*/sandbox-* 2>/dev/null'
}

@test "Muster's home and the account's stay hidden in a directory that is shared" {
    serve
    chmod 777 .
    lender w --sandbox --share .
    run -0 task 'ls -A w-home; mv w-home moved; echo made >made; cat w-home/secret; :'
    mentions "$output" 'busy'
    [[ $output != *hush* && -e made && -e w-home/secret ]]
    stop TERM
    lender w --share w-home
    same "$(task "cd $PWD/w-home; cat secret; ls -A state")" hush
}

@test "a task that fails for lack of a share is told which" {
    mkdir -m 777 data tools
    echo 1 | tee data/in here >/dev/null
    cp /bin/true tools/tool
    confining_pool
    run -1 task "cat $PWD/data/in"
    mentions "$output" "the sandbox on w does not show $PWD/data, .* --share $PWD/data:"
    run -1 task 'test -e here'
    mentions "$output" "--share $PWD:"
    run -1 task ls
    mentions "$output" "--share $PWD:"
    run -1 task 'echo result >out'
    mentions "$output" "left out in a temporary directory.* --share $PWD:"
    run -1 task --setup 'echo made >made' 'cat made && echo result >out'
    mentions "$output" "left out in a temporary directory.* --share $PWD:"
    run -1 task 'echo result >~/out'
    mentions "$output" 'left ~/out in a temporary directory'
    run -1 task --wd "$PWD/data" 'cat in'
    mentions "$output" "--share $PWD"
    PATH=$PWD/tools:$PATH run -1 task 'cd /; tool'
    mentions "$output" "--share $PWD/tools:"
    run ! task --setup ". $PWD/data/in" true
    mentions "$output" "--setup failed .*--share $PWD/data"
    run -1 task 'echo >scratch && rm scratch; cat /usr/missing'
    [[ $output != *--share* ]]
}

@test "the network is there only with --share-network" {
    confining_pool
    run -1 task "echo >/dev/tcp/127.0.0.1/$port"
    mentions "$output" 'starts with --share-network'
    stop TERM
    lender w --share-network
    task "echo >/dev/tcp/127.0.0.1/$port"
}

@test "files come and go, and no link or path leads the worker out of the sandbox" {
    confining_pool --slots 2
    echo in | tee a b >/dev/null
    run -0 muster run --pool --trc {}.out "touch $shared/{}
        until [ -e $shared/a -a -e $shared/b ]; do sleep 0.01; done; ls ../*/ | grep -v : >{}.out" ::: a b
    same "$(cat a.out b.out | grep -x '[ab]')" a b
    muster run --pool --output {}.up 'tr a-z A-Z <<<{} >{out}' ::: x
    same "$(<x.up)" X
    same "$(seq 1000 | muster run --pool --pipe --cat wc -l '<{}')" 1000
    seq 30000 >big
    same "$(muster run --pool --pipepart -a big --block 1M wc -l)" 30000
    local home=$PWD/w-home
    run -1 task --return loot "ln -s $home/secret loot"
    run -1 task --return loot/secret "rmdir loot; ln -s $home loot"
    run -1 task --output loot "ln -s $home/secret {out}"
    run -1 task --return secret 'mine=$PWD; cd ..; mv $mine moved; ln -s '"$home"' $mine'
    run -1 task --wd "$home/made" true
    [[ ! -e loot/secret && ! -f loot && ! -e secret && ! -e $home/made && -e $home/secret ]]
    same "$(task --bf a --setup 'mkdir env; echo made >env/file; export X=set' 'cat a env/file; echo $X')" \
        in made set
}

@test "--source is compiled in a sandbox, and functions run in one" {
    require cc
    confining_pool
    write_square
    same "$(muster run --pool -k --source square.c ./square ::: 3 4)" 9 16
    printf '__asm__(".incbin \\"%s\\""); int main(void) {}\n' "$PWD/w-home/secret" >thief.c
    run ! muster run --pool --source thief.c ./thief ::: 1
    mentions "$output" 'cannot compile thief.c'
    cp "$MUSTER_BUILD/tests/functions" "$shared/f"
    export STARTS=$shared/starts
    cmp <(seq 2000 | muster run --pool -k --function "$shared/f:act") <(seq 2000)
    same "$(<"$STARTS")" 2 # its pid
    run -1 muster run --pool -k --function "$shared/f:act" ::: 1 crash 3
    rm "$STARTS"
    echo in | tee a b >/dev/null
    run -0 muster run --pool -k --transfer --function "$shared/f:show" ::: a b
    same "${#lines[@]} $(<"$STARTS")" '2 2'
    run -0 muster run --pool -k --wd "$shared/in-{}" --function "$shared/f:show" ::: a b
    same "$output" '1 - in-a [show] [a]' '2 - in-b [show] [b]'
}

@test "locks, values, services, searches and messages work, and nothing else of the pool" {
    confining_pool --slots 2
    same "$(task 'muster lock door -- echo inside; muster value set v 7 && muster value get v')" inside 7
    same "$(task 'muster service offer db here -- muster service find db --wait 30')" here
    for command in nodes 'submit true ::: 1' invite; do
        run -1 task "muster $command"
        mentions "$output" 'a confined task has no login'
    done
    same "$(bounded searcher 20000 --pool --slots 2)" 'complete 20000 200010000 20000'
    same "$(bounded messenger --pool --members 2 posts collectives)" posts collectives
    cp "$MUSTER_BUILD/tests/messenger" "$shared"
    same "$(muster run --pool --together -N0 "$shared/messenger" posts ::: 1 2)" posts
}

@test "confined helpers steal from each other, and finish, with no coordinator" {
    confining_pool
    lender x --sandbox --share "$shared"
    log_in ann
    ln -s "$shared/met" met
    MUSTER_HOME=$BATS_TEST_TMPDIR/ann SLOW=$shared start searcher 20000 --pool >out
    leader=$started
    eventually met 2 3
    started=$coordinator stop KILL
    touch "$shared/go"
    ends_well "$leader"
    same "$(<out)" "$(complete_to 20000)"
}

@test "confined members of a group talk on with no coordinator, though one node takes no links" {
    confining_pool
    lender x --sandbox --share "$shared" --no-listen
    start messenger "$shared" stream --pool >out
    group=$started
    eventually has_lines 2 "$shared/progress"
    started=$coordinator stop KILL
    eventually has_lines $(($(wc -l <"$shared/progress") + 2)) "$shared/progress"
    serve
    touch "$shared/stop"
    ends_well "$group"
    same "$(<out)" stream
}

@test "a timeout, a cancel and kill -9 end every process, and usage is counted" {
    confining_pool
    local stubborn="trap '' TERM; setsid flock $shared/held sleep 100 & wait"
    job=$(muster submit --timeout 1 "$stubborn #" ::: 1)
    run -1 muster wait "$job"
    is_released
    muster tasks "$job" --json | holds '.[0] | .cpu_s > 0 and .peak_bytes > 0'
    job=$(muster submit "trap 'echo >$shared/told; exit' TERM; flock $shared/held sleep 100 & wait #" \
        --term-seq TERM,30000 ::: 1)
    eventually is_held
    muster cancel "$job"
    eventually is_released
    eventually test -e "$shared/told"
    job=$(muster submit 'head -c 50M /dev/zero | tail -c 50M | wc -c #' ::: 1)
    muster wait "$job"
    muster tasks "$job" --json | holds '.[0].peak_bytes > 50e6'
    muster submit "$stubborn #" ::: 1
    eventually is_held
    # With its guardian, so that nobody is left to clean up.
    kill -9 "$started" "$(pgrep -P "$started")"
    eventually is_released
}

@test "a confined task stops for the owner, and goes on" {
    confining_pool
    mkfifo -m 666 "$shared/go"
    job=$(muster submit "(setsid sh -c 'echo >$shared/begun; read x <$shared/go; echo >$shared/done' &)
        until [ -e $shared/done ]; do sleep 0.05; done #" ::: 1)
    eventually test -e "$shared/begun"
    bounded "${as_lender[@]}" muster owner pause
    reader_is_stopped() { ps -o state= -p "$(pgrep -f "^sh -c echo >$shared/begun")" | grep -q T; }
    eventually reader_is_stopped
    bounded "${as_lender[@]}" muster owner resume
    echo >"$shared/go"
    muster wait "$job"
}

@test "only a task that has reserved a GPU has their devices" {
    serve
    prepare_lender w
    # A machine with a GPU is simulated by a /dev of its own.
    start "${as_lender[@]}" bwrap --bind / / --dev /dev --dev-bind /dev/zero /dev/nvidia0 \
        --die-with-parent muster join "$(muster invite)" --name w --sandbox 2>w.log
    eventually node_is w ready
    same "$(task --gpus 1 'head -c2 /dev/nvidia$CUDA_VISIBLE_DEVICES | wc -c')" 2
    task '! test -e /dev/nvidia0'
}

@test "--sandbox confines each too, and options that cannot hold are refused" {
    confining_pool
    run muster each "cat $PWD/w-home/secret || echo \$MUSTER_NODE-confined"
    mentions "$output" w-confined
    export MUSTER_HOME=$PWD/other
    mkdir -p other/inner
    refused 'cannot go with --no-sandbox' serve --sandbox --no-sandbox
    refused 'cannot --share missing: No such file' join --share missing
    refused 'not a directory' join --share serve.log
    refused 'a sandbox has its own' serve --share /tmp
    refused 'keeps its keys' serve --share other/inner:ro
    mkdir empty
    run -255 bounded env PATH="$PWD/empty" "$MUSTER_BUILD/bin/muster" serve --sandbox
    mentions "$output" 'cannot confine tasks: bubblewrap is not installed'
    refused 'only for a worker' sandbox-init 1 2 3 4
}
