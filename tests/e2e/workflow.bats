#!/usr/bin/env bats
# Job files with inputs and outputs, on one machine.
# shellcheck disable=SC2016,SC2154

load helper
load workflow

# mistake LINE PATTERN: with the stages on standard input, nothing runs, and that line is named.
mistake() {
    { echo '  - {name: first, run: ran first; touch first, outputs: [first]}' && cat; } | job_file
    refused "job.yaml, line $1: .*$2" job job.yaml
    only_ran
}

@test "a change redoes what it reaches, and stops where the bytes are the same" {
    three_stages
    edit_and_rerun muster job job.yaml
    touch genome align in/* out/* all job.yaml
    run -0 muster job job.yaml
    same "$output" 'muster: nothing to do: 5 tasks are up to date'
    echo '# a comment' >>align
    muster job job.yaml
    only_ran a b c
    sed -i 's/cat {inputs}/sort {inputs}/' job.yaml
    muster job job.yaml
    only_ran merge
    rm out/a.txt ref/version
    muster job job.yaml
    only_ran index a
    muster job job.yaml --force align
    only_ran a b c
    same "$(<all)" 'REF a1' 'REF b1' 'REF c1'
    same "$(ls -A)" .muster-workflow align all genome in job.yaml out ref samples.csv
    same "$(ls -A .muster-workflow)" .gitignore lock record
}

@test "a pattern means the declared outputs in input order, and never a file that is left over" {
    three_stages
    mkdir out
    echo stale >out/0.txt
    muster job job.yaml
    same "$(<all)" 'REF b1' 'REF a1'
    echo WT/KO,in/a.txt >>samples.csv
    run -0 muster job job.yaml
    mentions "$output" 'the pattern out/\*.txt leaves out out/WT/KO.txt'
    sed -i '/^[bW]/d' samples.csv
    muster job job.yaml
    same "$(<all)" 'REF a1'
    rm out/0.txt
    echo sample,reads >samples.csv
    refused 'line 15: the pattern out/\*.txt matches no output and no file' job job.yaml
    sed -i 's|"out/\*.txt"|out/a.txt|' job.yaml
    refused 'no task makes the input out/a.txt' job job.yaml
}

@test "an output that has been renamed, dropped or reshaped is no input" {
    job_file <<<$'  - {name: a, run: "echo 1 >o", outputs: [o]}\n  - {name: b, run: "cat o >p", outputs: [p]}'
    muster job job.yaml
    sed -i 's/>o", outputs: .o./>o2", outputs: [o2]/' job.yaml
    run -1 muster job job.yaml
    echo mine >o
    muster job job.yaml
    same "$(<p)" mine
    # listed COMMAND OUTPUT ITEMS: what a task sees of the directory o2.
    listed() {
        job_file <<END
  - {name: a, run: "$1", outputs: ["$2"], items: $3}
  - {name: b, run: "find o2 -mindepth 1 | sort >list", inputs: [o2], outputs: [list]}
END
        muster job job.yaml && xargs <list
    }
    same "$(listed 'touch {outputs}' 'o2/{}/f' '[x, y]')" 'o2/x o2/x/f o2/y o2/y/f'
    same "$(listed 'touch {outputs}' 'o2/{}/f' '[x]')" 'o2/x o2/x/f'
    same "$(listed 'mkdir o2; touch o2/{}' o2 '[old]')" o2/old
    same "$(listed 'touch {outputs}' 'o2/{}.new' '[x]')" o2/x.new
}

@test "another job file's outputs are sources, also those of a stage that has moved there" {
    local prepare='  - {name: a, run: "echo a >res/a.txt", outputs: [res/a.txt]}'
    job_file <<END
$prepare
  - {name: b, run: "echo {} >res/{}.txt", items: [b], outputs: ["res/{}.txt"]}
  - {name: c, run: "cat res/* >all", inputs: [res], outputs: [all]}
END
    muster job job.yaml
    sed -i 2d job.yaml
    printf '%s\n' stages: "$prepare" >prepare.yaml
    muster job prepare.yaml
    muster job job.yaml --force c
    same "$(<all)" a b
}

@test "a link to an output is refused as an input, since it would be read a run too early" {
    job_file <<<'  - {name: a, run: "echo 1 >o", outputs: [o]}'
    muster job job.yaml
    ln o hard
    echo '  - {name: b, run: "cat hard >p", outputs: [p]}' >>job.yaml
    muster job job.yaml
    mkdir links
    ln -s ../o links/latest
    echo '  - {name: c, run: "cat links/* >q", inputs: [links], outputs: [q]}' >>job.yaml
    refused 'line 4: links/latest leads to the output o' job job.yaml
}

@test "an edit that keeps the size and the date is seen, and so is one right after a run" {
    job_file <<<'  - {name: copy, run: cp in out, outputs: [out]}'
    for n in {1..9}; do
        echo "$n" >in
        touch -d 2020-01-01 in
        muster job job.yaml
        same "$(<out)" "$n"
    done
    touch -r out date
    echo 0 1<>out
    touch -r date out
    refused 'out has been edited' job job.yaml
}

@test "files that have not changed are not read again" {
    require strace
    job_file <<<'  - {name: copy, run: cp large.in large.out, outputs: [large.out]}'
    truncate -s 5M large.in
    is_past() { touch now && [[ now -nt large.in ]]; }
    eventually is_past
    muster job job.yaml
    ASAN_OPTIONS=detect_leaks=0 bounded strace -fo calls -e trace=open,openat muster job job.yaml
    run -1 grep 'large\.' calls
    touch large.in
    ASAN_OPTIONS=detect_leaks=0 bounded strace -fo calls -e trace=open,openat muster job job.yaml
    same "$(grep -o 'large\.[a-z]*' calls)" large.in
}

@test "an edited output stops the run, and what --force or a task replaces is kept" {
    three_stages
    echo mine >all
    run -0 muster job job.yaml
    same "$output" 'muster: all was not as a task had left it, so it is kept as .muster-workflow/replaced/1/all'
    only_ran index a b merge
    echo notes >ref/notes
    refused 'line 5: ref has been edited .* --force index' job job.yaml
    only_ran
    run -0 muster job job.yaml --force index
    mentions "$output" 'kept as .muster-workflow/replaced/1/ref$'
    only_ran index
    [[ ! -e ref/notes ]]
    # This task edits its old output while it runs, as a user might.
    sed -i "s|ran merge;|echo late >$PWD/all; echo new >all; exit;|" job.yaml
    muster job job.yaml
    same "$(cat .muster-workflow/replaced/{1/all,1/ref/notes,2/all} all)" mine notes late new
}

@test "a failed task leaves nothing, other branches go on, and the next run does the rest" {
    three_stages
    echo bad >in/a.txt
    run -1 muster job job.yaml
    mentions "$output" '^muster: align \(a in/a.txt\) failed: exit status 1$'
    mentions "$output" '^muster: stage merge did not start$'
    only_ran index a b
    same "$(ls out)" b.txt
    echo a1 >in/a.txt
    muster job job.yaml
    only_ran a merge
    echo bad >in/a.txt
    run -1 muster job job.yaml
    only_ran a
    echo a1 >in/a.txt
    muster job job.yaml
    only_ran
}

@test "a task that does not make an output fails and names it, and sees only its inputs" {
    echo text >undeclared
    job_file <<'END'
  - {name: half, run: touch made, outputs: [made, forgotten]}
  - {name: blind, run: "cat undecl* >copy", outputs: [copy]}
END
    run -2 muster job job.yaml
    mentions "$output" 'half failed: .*forgotten'
    same "$(ls)" job.yaml undeclared
}

@test "a fast item does not wait for a slow one" {
    job_file <<END
  - name: first
    run: if [ {} = slow ]; then eventually grep -q fast $BATS_TEST_TMPDIR/ran; fi; echo {} >{}.1
    items: [slow, fast]
    inputs: [round]
    outputs: ["{}.1"]
  - name: second
    run: ran {}; cat {inputs} >{outputs}
    items: [slow, fast]
    inputs: ["{}.1", round]
    outputs: ["{}.2"]
END
    for round in 1 2; do
        echo "$round" >round
        muster job -j2 job.yaml
        same "$(<"$ran_list")" fast slow
        only_ran fast slow
    done
}

@test "mistakes are named with their line before any task starts" {
    make_ran
    mistake 4 'cycle: a needs b.out from b; b needs a.out from a' <<'END'
  - {name: a, run: touch a.out, outputs: [a.out],
     inputs: [b.out]}
  - {name: b, run: touch b.out, inputs: [a.out], outputs: [b.out]}
END
    mistake 3 'cycle: a needs x from a' <<<'  - {name: a, run: touch x, inputs: [x], outputs: [x]}'
    mistake 3 'cycle: a needs y from b; b comes after a' <<'END'
  - {name: a, run: cp y x, outputs: [x]}
  - {name: b, run: touch y, after: a, outputs: [y]}
END
    mistake 3 'both a \(1\) and a \(2\) make x' <<<'  - {name: a, run: touch x, items: [1, 2], outputs: [x]}'
    mistake 3 'first makes first, and a makes first/x' <<<'  - {name: a, run: "true", outputs: [first/x]}'
    mistake 3 'input gone does not exist, and no task makes it' <<<'  - {name: a, run: cat, inputs: [gone]}'
    mistake 3 '\.\./x is outside' <<<'  - {name: a, run: cat, outputs: [../x]}'
    mistake 3 '/etc/passwd is outside' <<<'  - {name: a, run: cat, inputs: ["{}"], items: [/etc/passwd]}'
    mistake 3 'is absolute' <<<"  - {name: a, run: cat, outputs: [$PWD/x]}"
    mistake 3 "directory itself" <<<'  - {name: a, run: cat, outputs: [./]}'
    mistake 3 'name is empty' <<<'  - {name: a, run: cat, items: [""], inputs: ["{}"]}'
    mistake 3 'pattern \*.fq matches no' <<<'  - {name: a, run: cat, inputs: ["*.fq"]}'
    mistake 3 'cannot be a pattern' <<<'  - {name: a, run: cat, outputs: ["*.bam"]}'
    mistake 3 'has no items' <<<'  - {name: a, run: cat, outputs: ["{sample}.bam"]}'
    mistake 3 'job.yaml is read before any task runs' <<<'  - {name: a, run: cat, outputs: [job.yaml]}'
    mistake 3 'cannot have output; use outputs' <<<'  - {name: a, run: "cat >{out}", items: [1], output: x}'
    mistake 3 'nice holds for the whole job' <<<'  - {name: a, run: cat, items: [1], nice: 5}'
    mistake 3 'did you mean \{outputs\}' <<<'  - {name: a, run: "date >{output}", outputs: [x]}'
    mistake 4 'a name with braces needs quotes' <<<$'  - name: a\n    outputs: [out/{}.txt]'
    printf '%s\n' sample,reads a,a.fq >samples.csv
    mistake 3 'did you mean \{sample\}' <<'END'
  - {name: a, run: "echo {reads}", items-from: samples.csv, csv: true, header: ":",
     outputs: ["{sampel}.bam"]}
END
    three_stages
    refused "has no stage named 'algin'" job job.yaml --force algin
}

@test "--dry-run lists what would run and why, and changes nothing" {
    three_stages
    run -0 muster job --dry-run job.yaml
    same "$output" 'index: ref is missing' 'align (b in/b [2].txt): out/b.txt is missing' \
        'align (a in/a.txt): out/a.txt is missing' 'merge: all is missing'
    [[ ! -e .muster-workflow ]]
    muster job job.yaml
    run -0 --separate-stderr muster job --dry-run job.yaml
    same "$output" ''
    echo new >in/a.txt
    run -0 muster job --dry-run job.yaml
    same "$output" 'align (a in/a.txt): in/a.txt has changed' 'merge: if out/a.txt changes'
    sed -i 's/cat {inputs}/sort {inputs}/' job.yaml
    run -0 muster job --dry-run --json --force index job.yaml
    same "$(jq -r '.[] | "\(.outputs[0]) \(.certain) \(.reason)"' <<<"$output")" 'ref true it is forced' \
        'out/b.txt false if ref changes' 'out/a.txt true in/a.txt has changed' 'all true its command has changed'
    only_ran index a b merge
}

@test "--graph prints the stages as DOT, also of a file without outputs" {
    three_stages
    echo "  - {name: 'a \"b\"', run: echo, after: merge}" >>job.yaml
    run -0 muster job --graph job.yaml
    same "$(grep -e '->' -e '^[a-z}]' <<<"$output")" 'digraph stages {' '  "index" -> "align";' \
        '  "align" -> "merge";' '  "merge" -> "a \"b\"" [label=after];' '}'
    printf '%s\n' '  - {name: a, run: ran, items: [1]}' '  - {name: b, run: ran, each: a}' | job_file
    run -0 muster job --graph job.yaml
    mentions "$output" '"a" -> "b" \[label=each\];'
    only_ran
}

@test "stages without outputs run every time, in the job's directory, and feed the others" {
    job_file <<'END'
  - {name: fetch, run: "ran fetch; rm -rf data; cp -r ../{} data; ls data", items: [source]}
  - name: upper
    run: ran {}; tr a-z A-Z <data/{} >up/{}; echo did {}
    after: fetch
    outputs: ["up/{}"]
  - {name: note, run: "ran note; cat >notes/{}", each: upper, outputs: ["notes/{}"]}
  - {name: merge, run: "ran merge; cat {inputs} >all", inputs: ["up/*"], outputs: [all]}
  - {name: keep, run: "cat {inputs} >>history", inputs: [all]}
  - {name: show, run: "echo {}: $(cat all)", after: [upper, merge], tag: true}
END
    mkdir ../source
    echo p >../source/b
    echo q >../source/a
    run -0 muster job job.yaml
    same "$output" $'did a\tdid a: Q P' $'did b\tdid b: Q P'
    only_ran fetch a b note note merge
    echo r >../source/b
    run -0 muster job job.yaml
    same "$output" $'did a\tdid a: Q R' $'did b\tdid b: Q R'
    only_ran fetch b note merge
    same "$(cat history notes/*)" Q P Q R 'did a' 'did b'
    same "$(muster job --graph job.yaml | grep -e '->' | tr -d '" ')" 'fetch->upper[label=after];' \
        'upper->note[label=each];' 'upper->merge;' 'upper->show[label=after];' 'merge->keep;' \
        'merge->show[label=after];'
    run -0 muster job --dry-run job.yaml
    same "${lines[0]}" 'fetch (source): it has no outputs, so it always runs'
    same "${lines[1]}" 'upper: what runs depends on the tasks above'
}

@test "a file within a directory output is an input by itself, by name or by pattern" {
    printf '%s\n' 1 2 3 >list
    job_file <<'END'
  - {name: split, run: "mkdir parts; split -l1 list parts/", outputs: [parts]}
  - name: twice
    run: ran {}; cat {inputs} {inputs} >twice/{}
    items: [aa, ab]
    inputs: ["parts/{}"]
    outputs: ["twice/{}"]
  - {name: late, run: "ran late; cat {inputs} >late", inputs: ["parts/a[b-z]"], outputs: [late]}
  - {name: all, run: "ran all; cat twice/* >all", inputs: [twice], outputs: [all]}
END
    mkdir twice
    echo own >twice/notes
    muster job job.yaml
    only_ran aa ab late all
    same "$(cat late all | xargs)" '2 3 1 1 2 2 own'
    sed -i s/1/0/ list
    muster job job.yaml
    only_ran aa all
    sed -i 's/\[aa, ab\]/[aa]/' job.yaml
    muster job job.yaml
    same "$(xargs <all)" '0 0 own'
}

@test "files that a command names are inputs, however it quotes them" {
    echo 1 | tee 'my script' nested option >log
    job_file <<'END'
  - name: a
    run: |
      ran a; echo x >>log  # not log
      { cat "my script"; sh -c 'cat ./nested'; grep -c --file=option option; echo {} 1{2}; } >a
    outputs: [a]
  - {name: b, run: ran b; cp a b, outputs: [b]}
END
    muster job job.yaml
    same "$(xargs <b)" '1 1 1 {} 1{2}'
    only_ran a b
    echo 2 >log
    muster job job.yaml
    only_ran
    for name in 'my script' nested; do
        echo 2 >"$name"
        muster job job.yaml
        only_ran a b
    done
}

@test "names stay text in commands and patterns" {
    local odd='a*b $(touch hacked) "c'\''[1]'
    printf '%s\n' "$odd" 'aXb' >list
    echo odd >"$odd.1.in"
    echo plain >aXb.1.in
    job_file <<'END'
  - {name: a, run: "cat {inputs} >{outputs}", items-from: list, inputs: ["{}.*.in"], outputs: ["out/{}"]}
  - {name: b, run: "sh -c 'cat {inputs}' >all; echo {inputs/}", inputs: ["out/*"], outputs: [all]}
END
    run -0 muster job job.yaml
    same "$output" "$odd aXb"
    same "$(<all)" odd plain
    echo dash >./-n.in
    job_file <<<'  - {name: a, run: "cp {inputs} {outputs}", inputs: ["-*.in"], outputs: [-o]}'
    muster job job.yaml
    same "$(<./-o)" dash
}

@test "each stage has its own variables, tries, time-out and resources" {
    job_file <<END
  - {name: a, run: "ran a; echo \$LEVEL >a", outputs: [a], env: LEVEL}
  - {name: b, run: "ran b; exit 3", outputs: [b], retries: 2, need: licence}
  - {name: c, run: "sleep 100", outputs: [c], timeout: 0.1}
END
    refused 'line 3: a task needs licence=1' job job.yaml
    LEVEL=1 run -2 muster job job.yaml --have licence=1
    mentions "$output" 'c failed: the task timed out'
    only_ran a b b
    sed -i '3,$d' job.yaml
    LEVEL=1 muster job job.yaml
    only_ran
    LEVEL=2 run -0 muster job --dry-run job.yaml
    same "$output" 'a: a variable of env has changed'
    LEVEL=2 muster job job.yaml
    same "$(<a)" 2
}

@test "jobs caps one stage, whose failures hold up none of its tasks" {
    job_file <<END
  - name: a
    run: mkdir $TMPDIR/busy || ran overlap; ran {}; rmdir $TMPDIR/busy; [ {} != 2 ] && touch {}.a
    items: [1, 2, 3, 4]
    outputs: ["{}.a"]
    jobs: 1
  - {name: b, run: "ran b{}", items: [1, 2, 3, 4], inputs: ["{}.a"]}
END
    run -1 muster job -j4 job.yaml
    only_ran 1 2 3 4 b1 b3 b4
}

@test "a command may name more inputs than one argument holds" {
    mkdir in
    (cd in && seq -f "%0200.0f" 700 | xargs touch)
    job_file <<<'  - {name: a, run: "ls {inputs} | wc -l >count", inputs: ["in/*"], outputs: [count]}'
    muster job job.yaml
    same "$(<count)" 700
}

@test "the last stage prints in input order, and pipe gives blocks" {
    seq 3 >list
    job_file <<END
  - name: a
    run: |
      cat >part{#}; ran {#}; eventually grep -q '[23]' $BATS_TEST_TMPDIR/ran; seq 30000 | sed s/.*/{#}/
    items-from: list
    pipe: true
    N: 1
    outputs: ["part{#}"]
END
    same "$(muster job -j2 job.yaml | uniq -c | xargs)" '30000 1 30000 2 30000 3'
    sed -i s/2/5/ list
    same "$(muster job job.yaml | uniq)" 2
    same "$(cat part*)" 1 5 3
}

@test "after Ctrl-C or kill -9, what was finished is kept, and no output is half written" {
    local signal gate=$BATS_TEST_TMPDIR/gate
    job_file <<END
  - {name: quick, run: ran quick; cp in quick, outputs: [quick]}
  - {name: slow, run: "echo half >slow; ran slow; eventually test -e $gate; cp quick slow", outputs: [slow]}
END
    for signal in INT KILL; do
        echo "$signal" >in
        rm -f "$gate" slow
        start muster job job.yaml
        eventually grep -qs "$signal" quick
        eventually grep -q slow "$ran_list"
        stop "$signal"
        [[ ! -e slow ]]
        only_ran quick slow
        touch "$gate"
        muster job job.yaml
        only_ran slow
        same "$(<slow)" "$signal"
    done
}

@test "a second run in the same directory waits for the first" {
    job_file <<<"  - {name: a, run: ran a; eventually test -e $TMPDIR/gate; touch a, outputs: [a]}"
    start muster job job.yaml
    eventually has_lines 1 "$ran_list"
    start muster job job.yaml 2>"$TMPDIR/second"
    eventually grep -q 'waiting for another' "$TMPDIR/second"
    touch "$TMPDIR/gate"
    finish
    same "$status" 0
    only_ran a
}

@test "the directory may move, and a damaged record is named with its cure" {
    mkdir old
    cd old
    three_stages
    muster job job.yaml
    only_ran index a b merge
    cp -r . ../new
    cd ../new
    muster job job.yaml
    only_ran
    yes | head -c 5000 >.muster-workflow/record
    refused 'damaged.*remove .muster-workflow/record' job job.yaml
    rm .muster-workflow/record*
    run -0 muster job job.yaml
    same "$output" ''
    only_ran index a b merge
}

@test "outputs may lie behind a link to another file system" {
    require_namespaces
    three_stages
    mkdir ../disk
    ln -s ../disk out
    bounded unshare -rm sh -ec 'mount -t tmpfs none ../disk; muster job job.yaml; ls -A out/ >listed'
    same "$(cat listed all)" a.txt b.txt 'REF b1' 'REF a1'
}
