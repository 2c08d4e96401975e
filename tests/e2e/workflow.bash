# shellcheck shell=bash
# Job files with inputs and outputs. A task says that it has run with `ran NAME`, which is a program
# on PATH, and so no input. The list is kept outside the job's directory.

make_ran() {
    ran_list=$BATS_TEST_TMPDIR/ran
    mkdir -p "$BATS_TEST_TMPDIR/bin"
    printf '#!/bin/sh\necho "$*" >>%s\n' "$ran_list" >"$BATS_TEST_TMPDIR/bin/ran"
    chmod +x "$BATS_TEST_TMPDIR/bin/ran"
    PATH=$PATH:$BATS_TEST_TMPDIR/bin
    : >"$ran_list"
}

# job_file: standard input has the stages.
job_file() {
    [[ ${ran_list-} ]] || make_ran
    { echo 'stages:' && cat; } >job.yaml
}

# only_ran [NAME]...: just these tasks have run since the last call, each once.
only_ran() {
    local found
    found=$(sort "$ran_list")
    : >"$ran_list"
    same "$found" "$(printf '%s\n' "$@" | sort)"
}

# A directory from one task, a task for each row, and one task for all of those. Only the first line
# of a sample counts.
three_stages() {
    mkdir in
    echo ref >genome
    printf '%s\n' a1 a2 >in/a.txt
    printf '%s\n' b1 b2 >'in/b [2].txt'
    printf '%s\n' sample,reads 'b,in/b [2].txt' a,in/a.txt >samples.csv
    printf '%s\n' '#!/bin/sh' 'line=$(head -n 1 "$2") && [ "$line" != bad ] && echo "$(cat "$1") $line"' >align
    chmod +x align
    job_file <<'END'
  - name: index
    run: ran index; mkdir ref && tr a-z A-Z <genome >ref/index && echo 1 >ref/version
    inputs: [genome]
    outputs: [ref]
  - name: align
    items-from: samples.csv
    csv: true
    header: ":"
    run: ran {sample}; ./align ref/index {reads} >out/{sample}.txt
    inputs: [ref, "{reads}"]
    outputs: ["out/{sample}.txt"]
  - name: merge
    run: ran merge; cat {inputs} >all
    inputs: ["out/*.txt"]
    outputs: [all]
END
}

# edit_and_rerun COMMAND...: each change to three_stages redoes what it reaches, and no more.
edit_and_rerun() {
    "$@"
    only_ran index a b merge
    same "$(<all)" 'REF b1' 'REF a1'
    "$@"
    only_ran
    echo a3 >>in/a.txt
    echo c1 >in/c.txt
    echo c,in/c.txt >>samples.csv
    "$@"
    only_ran a c merge
    echo REF >genome
    "$@"
    only_ran index
    same "$(<all)" 'REF b1' 'REF a1' 'REF c1'
}
