# shellcheck shell=bash disable=SC2154
# Job files with inputs and outputs, for bench/run. Each sample is copied and then counted, so it
# has two short tasks. Snakemake and the first run of 100,000 tasks take minutes, so those are run
# once whatever REPEATS says. WORKFLOW_TASKS="100000 1000000" compares other sizes, in an hour.

figures+=(workflow_rate workflow_check)

# write_workflow TASKS: in a new directory, which it enters.
write_workflow() {
    rm -rf "$scratch/workflow"
    mkdir -p "$scratch/workflow/in"
    cd "$scratch/workflow" || return
    seq $(($1 / 2)) >samples
    awk '{ name = "in/" $1 ".txt"; print >name; close(name) }' samples
    cat >job.yaml <<'END'
stages:
  - name: copy
    run: cp {inputs} {outputs}
    items-from: samples
    inputs: ["in/{}.txt"]
    outputs: ["copy/{}.txt"]
  - name: count
    run: wc -c {inputs} >{outputs}
    items-from: samples
    inputs: ["copy/{}.txt"]
    outputs: ["count/{}.txt"]
END
    cat >Snakefile <<'END'
rule all:
    input: expand("count/{sample}.txt", sample=open("samples").read().split())
rule copy:
    input: "in/{sample}.txt"
    output: "copy/{sample}.txt"
    shell: "cp {input} {output}"
rule counts:
    input: "copy/{sample}.txt"
    output: "count/{sample}.txt"
    shell: "wc -c {input} >{output}"
END
}

workflow_rate() {
    local count=$((2000 / SHRINK))
    for _ in $(seq "$REPEATS"); do
        write_workflow "$count"
        timed ../muster muster job -j2 job.yaml
    done
    mv count ../counted
    write_workflow "$count"
    XDG_CACHE_HOME=$scratch timed ../snakemake snakemake --cores 2 --quiet 2>snakemake.log
    diff -r count ../counted >&2
    cd "$scratch" || return
    rm -rf workflow counted
    row "A workflow of $count short tasks, 2 slots" /s "$count * 1e6 / $(median muster)" \
        Snakemake "$count * 1e6 / $(median snakemake)" '>=' 10
}

# measure_job TIME-SERIES PEAK-SERIES
measure_job() {
    timed "../$1" command time -f %M -ao "../$2.series" muster job -j2 job.yaml 2>../said
}

# scaled_row FIGURE UNIT SERIES FACTOR: of count tasks, beside the first size. It should grow in
# proportion, give or take a fifth.
scaled_row() {
    local figure="A workflow of $count tasks: $1" ours
    ours="$(median "$3$count") * $4"
    if ((count == first)); then
        row "$figure" "$2" "$ours" '' ''
    else
        row "$figure" "$2" "$ours" "$first tasks" "$(median "$3$first") * $4" '<=' $((12 * count / first / 10))
    fi
}

# One more input is large, and would take seconds to read.
workflow_check() {
    local size count first=
    for size in ${WORKFLOW_TASKS:-10000 100000}; do
        count=$((size / SHRINK))
        : "${first:=$count}"
        write_workflow "$count"
        truncate -s "$((4000 / SHRINK))M" large
        echo '  - {name: size, run: "wc -c large >size", outputs: [size]}' >>job.yaml
        measure_job "run$count" "run-peak$count"
        for _ in $(seq "$REPEATS"); do
            measure_job "check$count" "check-peak$count"
            grep -q 'nothing to do' ../said
        done
        cd "$scratch" || return
        rm -rf workflow
        scaled_row 'first run' s run 1e-6
        scaled_row 'peak memory of that run' MB run-peak 1e-3
        scaled_row 'nothing has changed' ms check 1e-3
        scaled_row 'peak memory of that check' MB check-peak 1e-3
        ((size != 100000)) ||
            row "Checking $count unchanged tasks" ms "$(median "check$count") / 1e3" '' '' '<' 2000
    done
}
