#!/usr/bin/env bats
# muster run -S
# shellcheck disable=SC2016,SC2154

load helper
load ssh

# Ends once COUNT tasks have started, so it shows that they ran at once.
meet() {
    echo "echo >>$PWD/met; until [ \$(wc -l <$PWD/met) -ge $1 ]; do sleep 0.02; done"
}

@test "hosts without Muster get it once, over their one connection" {
    start_sshd
    run -0 --separate-stderr muster run -j1 -S a,2/b -S : "$(meet 3); pwd; : {}" ::: 1 2 3
    same "$(sort <<<"$output")" "$hosts/a" "$hosts/b" "$PWD"
    same "$stderr" ""
    same "$(cat "$hosts"/[ab]/logins | wc -l)" 2
    no_ssh_processes

    build=$(stat -c '%i %Y' "$hosts"/a/.local/state/muster/builds/*/*)
    run -2 muster run -k -S a 'echo $MUSTER_NODE {}; exit {}' ::: 0 1 2
    same "$(grep -v ^muster: <<<"$output" | head -n 3)" "a 0" "a 1" "a 2"
    same "$(stat -c '%i %Y' "$hosts"/a/.local/state/muster/builds/*/*)" "$build"
}

@test "the job log names the host, and -t the command" {
    start_sshd
    run -0 --separate-stderr muster run -S a -t --joblog log echo ::: x
    same "$output $stderr $(tail -n 1 log | cut -f 2)" "x echo x a"
}

@test "large output, streams, files and variables travel" {
    start_sshd
    seq 500000 >numbers
    muster run -S a,b -k --pipe cat <numbers >copy
    cmp numbers copy
    echo 'cp "$1" "$1.$SUFFIX"' >script
    SUFFIX=out muster run -S a --env SUFFIX --basefile script --trc {}.out sh script ::: numbers
    cmp numbers numbers.out
}

@test "--workdir is relative to the login directory, and . follows the home" {
    start_sshd
    same "$(muster run -S a --wd sub 'pwd; : {}' ::: 1)" "$hosts/a/sub"
    same "$(muster run -S a --wd . 'pwd; : {}' ::: 1)" "$PWD"
    mkdir "$HOME/project"
    same "$(cd "$HOME/project" && muster run -S a --wd . 'pwd; : {}' ::: 1)" "$hosts/a/project"
}

@test "-j applies to each host's cores" {
    start_sshd
    echo +1 >slots
    muster run -j slots -S 1/a,3/b "$(meet 6); echo \$MUSTER_NODE; : {}" ::: {1..6} >out
    same "$(sort out | xargs)" "a a b b b b"
}

@test "logins take GNU parallel's forms" {
    start_sshd
    printf '# hosts\r\n\r\n%s\r\n1/%s c # the last\r\n' "b:$ssh_port" "$PARALLEL_SSH" >list
    program=$PARALLEL_SSH
    PARALLEL_SSH=false muster run -j1 --ssh "$program" -S "$(id -un)@a" --slf list \
        "$(meet 3); basename \$HOME; : {}" ::: 1 2 3 >out
    same "$(sort out)" a b c
    run -255 muster run -S -V echo ::: 1
    mentions "$output" "cannot start with '-'"
}

@test "32: banners and a csh login do no harm" {
    require tcsh
    echo 'Authorised users only' >banner
    start_sshd "Banner $PWD/banner"
    echo 'seq 5000; printf "no newline"; echo warning >&2; SHELL=tcsh' >"$hosts/a/login"
    run -0 muster run -S a echo ::: 'it'\''s !here'
    same "$output" "it's !here"
}

@test "31, 32: hosts that share a home arrive at once, through an sshd that takes one at a time" {
    start_sshd 'MaxStartups 1'
    builds=$hosts/a/.local/state/muster/builds
    mkdir -p "$builds"/{old,kept,recent}
    touch "$builds/kept/keep.host"
    touch -d '30 days ago' "$builds"/{old,kept}
    run -0 muster run -j1 -S a-1,a-2,a-3,a-4 "$(meet 4); : {}" ::: 1 2 3 4
    same "$output" ""
    grep -q MaxStartups "$hosts/log"
    [[ ! -e $builds/old && -e $builds/kept && -e $builds/recent ]]
    same "$(find "$builds" -type f -printf '%f\n' | sort)" keep.host muster
}

@test "a copy that was cut short or altered is replaced" {
    start_sshd
    muster run -S a true ::: 1
    truncate -s 1000 "$hosts"/a/.local/state/muster/builds/*/muster
    same "$(muster run -S a echo ::: 1)" 1
    eventually no_ssh_processes
    cp "$hosts"/a/.local/state/muster/builds/*/muster whole
    printf X | dd of="$(echo "$hosts"/a/.local/state/muster/builds/*/muster)" bs=1 seek=9 conv=notrunc
    same "$(muster run -S a echo ::: 1)" 1
    cmp whole "$hosts"/a/.local/state/muster/builds/*/muster
}

@test "another architecture uses the Muster installed there, or says what is wrong" {
    start_sshd
    mkdir bin
    printf '#!/bin/sh\necho Linux vax\n' >bin/uname
    chmod +x bin/uname
    echo "PATH=$PWD/bin" >"$hosts/a/login"
    ln -s /bin/sh bin
    run -255 muster run -S a echo ::: 1
    mentions "$output" 'cannot use a: it is Linux vax, there is no muster-static-vax.*no muster is installed'
    echo "PATH=$PWD/bin:$MUSTER_BUILD/bin:/usr/bin:/bin" >"$hosts/a/login"
    same "$(muster run -S a echo ::: 1 2>/dev/null)" 1
}

@test "a host that lets nobody in is a warning, and with no other the run can be resumed" {
    start_sshd
    run -255 muster run -S stranger echo ::: 1 2
    mentions "$output" 'cannot use stranger: .*Permission denied'
    mentions "$output" 'no host is left'
    muster run --resume -k -S a echo ::: 1 2 >out
    same "$(<out)" 1 2
}

@test "a task that fits no host is refused, and one that fits some goes there" {
    start_sshd
    run -255 muster run --cpus 4 -S 1/a,2/b echo ::: 1
    mentions "$output" 'no host can run.*needs cpus=4'
    same "$(muster run --cpus 4 -S 1/a,4/b 'echo $MUSTER_NODE; : {}' ::: 1 2 2>/dev/null)" b b
}

@test "a host that lacks the setup does not end the run before another arrives" {
    start_sshd
    echo "until [ -e $PWD/tried ]; do sleep 0.02; done; touch tool" >"$hosts/b/login"
    muster run -S a,b --setup "touch $PWD/tried; test -e tool" echo ::: 1 >out
    same "$(<out)" 1
    run -255 muster run -S a --setup 'test -e tool' echo ::: 2
    mentions "$output" 'no host can run'
}

@test "the tasks of a host that is killed go elsewhere" {
    start_sshd
    start muster run -k -j1 -S a,b \
        "echo >>$PWD/met; until [ -e $PWD/go ]; do sleep 0.02; done; echo {}" ::: 1 2 3 4 >out 2>err
    eventually has_lines 2 met
    kill -9 "$(pgrep -of "^$hosts/b/.* agent")"
    eventually grep -q 'lost b' err
    touch go
    finish
    same "$status $(xargs <out)" "0 1 2 3 4"
}

@test "nothing outlives a run that is killed or interrupted" {
    start_sshd
    for signal in KILL INT; do
        rm -f tasks
        start muster run -j1 -S a,b "echo \$\$ >>$PWD/tasks; exec sleep {}" ::: 1000 1001 2>err
        eventually has_lines 2 tasks
        ssh_processes
        stop "$signal"
        eventually no_ssh_processes
        mapfile -t tasks <tasks
        eventually gone "${tasks[@]}"
    done
}

@test "questions on the terminal come one at a time" {
    start_sshd
    for name in a b; do ssh-keygen -q -p -N "secret-$name" -f "$hosts/$name/key"; done
    mkfifo "$TMPDIR/keyboard"
    echo "$(meet 2); echo ran" >task
    on_terminal "muster run -j1 -S a,b sh $PWD/task ::: 1 2" >/dev/null &
    asked() { (($(grep -so 'Enter passphrase' "$TMPDIR/screen" | wc -l) == $1)); }
    for count in 1 2; do
        eventually asked "$count"
        echo "secret-$(grep -o '/[ab]/key' "$TMPDIR/screen" | tail -n 1 | cut -c 2)" \
            >"$TMPDIR/keyboard"
    done
    wait $!
    same "$(grep -c $'ran\r' "$TMPDIR/screen")" 2
    run -1 grep secret "$TMPDIR/screen"
}

@test "the static build runs in an empty root, and the sanitizers have none" {
    if [[ ${MUSTER_SANITIZE-} == 1 ]]; then
        [[ ! -e $MUSTER_BUILD/bin/muster-static ]]
        return
    fi
    [[ -e $MUSTER_BUILD/bin/muster-static ]] || skip "there is no static build"
    require_namespaces
    mkdir root
    cp "$MUSTER_BUILD/bin/muster-static" root/muster
    same "$(unshare -r --root=root /muster --version)" "$(muster --version)"
}

@test "files and blocks reach a host, and this machine too" {
    start_sshd
    echo one >x && echo two >y
    muster run -j1 -S a,: --trc {}.out "$(meet 2); cp {} {}.out" ::: x y
    same "$(cat x.out y.out)" one two
    seq 100000 >numbers
    rm met
    muster run -j1 -S a,: -k --pipe --block 100k "$(meet 2); cat" <numbers >copy
    cmp copy numbers
}

@test "streamed output waits in its task while the reader does not read" {
    start_sshd
    mkfifo out
    task="echo \$\$ >$PWD/writer; exec head -c 300M <(yes)"
    start bash -c 'exec muster run -S a --line-buffer "$0 #" ::: x >out' "$task"
    exec 7<out
    eventually test -s writer
    eventually has_stopped_writing "$(<writer)"
    same "$(wc -c <&7)" $((300 << 20))
    finish
    same "$status" 0
}

# It lives, and has written nothing since the fiftieth look before this one.
has_stopped_writing() {
    grep wchar "/proc/$1/io" >>written && (($(tail -n 50 written | uniq -c | awk '{ print $1; exit }') == 50))
}

@test "this machine votes like any host, and its wrong file is never published" {
    start_sshd
    run -0 --separate-stderr muster run -S :,a,b --agree 2 --compare 'cmp -s' --output {}.out \
        'case $MUSTER_NODE in [ab]) seq 20000 ;; *) seq 20001 ;; esac | tee {out}' ::: 1 2
    same "${#lines[@]} $(cat ./*.out | wc -l)" "40000 40000"
    run -255 muster run -S a,b --agree 3 echo ::: 1
    mentions "$output" 'too few nodes'
}
