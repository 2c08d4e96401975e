# shellcheck shell=bash disable=SC2154
# Job files with inputs and outputs, for bench/run. Each sample is copied and then counted, so it
# has two short tasks. Snakemake takes minutes and the first run of the largest workflow longer, so
# those are run once whatever REPEATS says. WORKFLOW_TASKS="100000" leaves the largest out.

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

# measure_job SERIES: adds the seconds to SERIES, and the peak MB to SERIES-peak.
measure_job() {
    local seconds kilobytes
    command time -f '%e %M' -o ../measured muster job -j2 job.yaml 2>../said
    read -r seconds kilobytes <../measured
    echo "$seconds" >>"../$1.series"
    echo "$((kilobytes / 1000))" >>"../$1-peak.series"
}

# One more input is large, and would take a second to read.
workflow_check() {
    local count first=
    for count in ${WORKFLOW_TASKS:-100000 1000000}; do
        count=$((count / SHRINK))
        write_workflow "$count"
        truncate -s "$((2000 / SHRINK))M" large
        echo '  - {name: size, run: "wc -c large >size", outputs: [size]}' >>job.yaml
        measure_job "run$count"
        for _ in $(seq "$REPEATS"); do
            measure_job "check$count"
            grep -q 'nothing to do' ../said
        done
        cd "$scratch" || return
        rm -rf workflow
        if [[ ! $first ]]; then
            first=$count
            row "A workflow of $count tasks: first run" s "$(median "run$count")" '' ''
            row "A workflow of $count tasks: nothing has changed" ms \
                "$(median "check$count") * 1e3" '' '' '<' 2000
            row "A workflow of $count tasks: peak memory of that check" MB "$(median "check$count-peak")" '' ''
            continue
        fi
        # In proportion, give or take a fifth.
        local bound=$((12 * count / first / 10))
        row "A workflow of $count tasks: first run" s "$(median "run$count")" \
            "$first tasks" "$(median "run$first")" '<=' "$bound"
        row "A workflow of $count tasks: nothing has changed" ms "$(median "check$count") * 1e3" \
            "$first tasks" "$(median "check$first") * 1e3" '<=' "$bound"
        row "A workflow of $count tasks: peak memory of that check" MB "$(median "check$count-peak")" \
            "$first tasks" "$(median "check$first-peak")" '<=' "$bound"
    done
}
