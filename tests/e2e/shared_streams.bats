#!/usr/bin/env bats
# --round-robin, --tee, --shard, --bin, --group-by and --block-timeout.
# shellcheck disable=SC2016,SC2154

load helper

@test "--round-robin gives each line to one task, in flat memory" {
    seq 100000 >list
    muster run -j3 --pipe --round-robin --block 10k cat :::: list | sort -n | cmp - list
    yes 'a line of a log' | head -n 6000000 | muster_in_flat_memory run -j2 --pipe --round-robin wc -l >counts
    same "$(awk '{ n += $1 } END { print NR, n }' counts)" '2 6000000'
}

@test "--round-robin keeps lines whole where it passes most of a block on unseen" {
    { seq 300000 && printf '%0300000d\n' 300001 && seq 300002 500000 && printf 500001; } >list
    muster run -j3 --pipe --round-robin --block 200k 'cat >file{#}' <list
    muster run -j3 --pipe --round-robin --block 200k 'cat >pipe{#}' < <(cat list)
    for kind in file pipe; do
        sort -n "$kind"? | cmp - <(cat list && echo)
    done
}

@test "--tee gives every task every byte, from a file or a pipe, at any pace" {
    seq 500000 >list
    local readers=(cat 'dd bs=1000 status=none' 'head -c 70000')
    muster run --pipe --tee '{} >file{#}' ::: "${readers[@]}" <list
    muster run --pipe --tee '{} >pipe{#}' ::: "${readers[@]}" < <(dd bs=777 status=none <list)
    for copy in {file,pipe}{1,2}; do cmp "$copy" list; done
    run -0 muster run --pipe --tee wc {} ::: -c </dev/null
    same "$output" 0
    run -0 muster run --pipe --tee grep -c {} ::: ^Name: </proc/self/status
    same "$output" 1
    refused 'cannot read standard input' run --pipe --tee cat {} ::: - <.
}

@test "--round-robin passes over a task that does not read" {
    local task='if [ {#} = 1 ]; then eventually test -e seen; cat; else grep -x 900000; touch seen; fi'
    seq 900000 >list
    run -0 muster run -j2 --pipe --round-robin --block 2M "$task" <list
    mentions "$output" '^900000$'
}

@test "--tee holds up its input for a slow task, and not for one that has ended" {
    head -c 80000000 /dev/zero | muster_in_flat_memory run -k --pipe --tee {} ::: true 'wc -c' >out
    same "$(<out)" 80000000
    run -0 bounded bash -c 'yes | muster run -k --pipe --tee head -n {} ::: 1 2'
    same "$output" y y y
    refused '3 tasks at once' run -j2 --pipe --tee touch {} ::: ran ran ran </dev/null
    refused 'put \{\}' run --pipe --tee touch ::: ran </dev/null
    [[ ! -e ran ]]
}

@test "--shard gives all lines with one key to one task, in their order" {
    seq 200000 | awk '{ print $1 "," $1 % 101 }' >rows
    muster run -j4 --pipe --shard 2 'cat >share{#}' <rows
    sort -n share? | cmp - rows
    for share in share?; do
        sort -cn "$share"
        [[ -s $share ]]
    done
    same "$(for share in share?; do cut -d, -f2 "$share" | sort -u; done | wc -l)" 101
    refused "no column 'size'" run --pipe --shard size cat <rows
}

@test "--group-by never cuts a group, from a stream or in place, and can be resumed" {
    seq 60000 | awk '{ print int($1 / 700) "\t" $1 }' >rows
    for mode in --pipe --pipepart; do
        run -0 muster run -k "$mode" -a rows --block 9k --group-by 1 'tee part{#} | cut -f1 | uniq'
        same "$output" {0..85}
        [[ -e part20 ]]
        sort -k2n part* | cmp - rows
        rm part*
    done
    run -0 muster run --pipe --group-by 1 -N1 wc -l < <(head -n 1399 rows)
    run -0 --separate-stderr muster run --resume --pipe --group-by 1 -N1 wc -l < <(head -n 1400 rows)
    same "$output" 1
}

@test "a key is the same however its line ends" {
    for key in 2 '2 $_=lc'; do
        run -0 muster run -k --pipe --colsep , --group-by "$key" -N1 grep -c . < <(printf '1,a\r\n2,a,x\n3,a\n4,a')
        same "$output" 4
    done
}

@test "--block-timeout passes on the whole records that have come" {
    (printf 'a\nb' && eventually test -e got && echo c) |
        muster run -k --pipe --block-timeout 0.05 'echo "<$(cat)>"; touch got' >out
    same "$(<out)" '<a>' '<bc>'
}

@test "what would lose or repeat part of a stream is refused" {
    for option in --resume --retries=2 --load=1; do
        refused 'round-robin' run --dry-run --pipe --round-robin "$option" cat </dev/null
    done
    refused 'block-timeout.*resume' run --pipe --block-timeout 1 --resume cat </dev/null
    refused 'hostgroups it takes no -j' run -j1 --hostgroups --pipe --tee cat {} ::: - </dev/null
    refused 'need --pipe' run --shard 1 cat </dev/null
    refused 'choose one' run --pipe --tee --bin 1 cat </dev/null
}
