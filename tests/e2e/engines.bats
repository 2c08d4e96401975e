#!/usr/bin/env bats
# Snakemake and GNU make on a pool, through the files that Muster installs for them.
# shellcheck disable=SC2016,SC2154

load helper
load pool

shipped=$(realpath "$BATS_TEST_DIRNAME/../../packaging")

# start_in_group COMMAND...: as a shell starts a job, so that press_ctrl_c reaches all of it.
start_in_group() {
    start setsid "$@" </dev/null >log 2>&1
    engine=$started
}

press_ctrl_c() {
    kill -INT -- "-$engine"
    started=$engine finish
}

# Each sample's rule leaves half an output, and then waits for the file `go`.
write_snakefile() {
    require snakemake
    export CI=true # Snakemake 7 then polls each second, and not each tenth
    cat >Snakefile <<'END'
rule merge:
    input: "a.txt", "b.txt"
    output: "all.txt"
    shell: "cat {input} >{output}"

rule sample:
    output: "{name,[ab]}.txt"
    threads: 2
    resources: mem_mb=300
    shell: """
        echo half >{output}; echo $$ >>{wildcards.name}.pids
        until [ -e go ]; do sleep 0.1; done
        if [ -e broken.{wildcards.name} ]; then echo "the sample is" "unreadable" >&2; exit 1; fi
        echo {wildcards.name} $MUSTER_NODE $OMP_NUM_THREADS >{output}
        """
END
}

@test "Snakemake: a rule reserves its threads and memory, and outlasts the coordinator" {
    write_snakefile
    serve
    worker w1 --slots 2 --have cpus=4 --have mem=500M
    start_in_group snakemake --profile "$shipped/snakemake" --set-resources merge:mem_mb=1
    eventually compgen -G '?.pids'
    eventually job_has 2 '.name == "snakemake-sample" and .total == 1'
    same "$(muster status --json | jq 'map(.running) | add < 2')" true

    started=$coordinator stop KILL
    eventually grep -q 'trying again' log
    touch go
    serve
    ends_well "$engine"
    # Snakemake gives a rule no more threads than the machine has.
    mentions "$(tr '\n' ' ' <all.txt)" '^a w1 [12] b w1 [12] $'
    same "$(cat ./?.pids | wc -l)" 2
}

@test "Snakemake: Ctrl-C cancels the jobs, and a failing rule shows its error and leaves no output" {
    write_snakefile
    serve --slots 2 --have cpus=4
    start_in_group snakemake --profile "$shipped/snakemake"
    eventually has_lines 1 a.pids
    eventually has_lines 1 b.pids
    eventually grep -q "external jobid '2'" log
    press_ctrl_c
    eventually job_has 1 '.state == "cancelled"'
    eventually job_has 2 '.state == "cancelled"'
    gone "$(<a.pids)" "$(<b.pids)"

    touch go broken.b
    run -1 bounded snakemake --profile "$shipped/snakemake" --keep-going --rerun-incomplete
    mentions "$output" 'the sample is unreadable'
    [[ $(<a.txt) == 'a hub '* && ! -e b.txt && ! -e all.txt ]]
}

@test "Snakemake: a job that no worker could hold is named, and the scripts take options" {
    require python3
    serve --slots 1 --have cpus=2 --have mem=100M
    echo '# properties = {"rule": "wide", "threads": 3, "resources": {"mem_mb": 300, "gpu": "<TBD>",' \
        '"gpus": 1, "muster_options": "--retries 2"}}' >script
    MUSTER_OPTIONS='--priority 4' run -0 --separate-stderr "$shipped/snakemake/muster-submit" script
    same "$output" 1
    same "$stderr" 'muster: snakemake-wide waits until a worker with cpus=3, mem=300000000, gpus=1 joins'
    mentions "$(muster status 1)" 'settings +--priority 4 --retries 2'
    for need in cpus=3 mem= gpus=1; do mentions "$(muster why 1)" "needs $need"; done
}

on_pool=(make --no-print-directory -j 4 "MAKEFILES=$shipped/make/muster.mk")

@test "make: recipes get their shell, variables and options, and a recursive make holds no slot" {
    unset MAKEFLAGS MAKELEVEL
    serve
    worker w1 --have cpus=3
    mkdir sub
    cat >Makefile <<'END'
SHELL := /bin/bash
.SHELLFLAGS := -eu -o pipefail -c
export MODE = it's "$@"
.PHONY: sub
all: plain wide here sub
	@cat plain wide here sub/inner; echo $(SHELL) $(MAKEFILE_LIST) $(PARSED)
PARSED := $(shell echo $${MUSTER_NODE-local})
plain:
	@[[ -n $$MUSTER_NODE ]] && printenv MODE GIVEN \
	    INHERITED >$@
wide: MUSTER_OPTIONS = --cpus 3
wide:
	@printenv OMP_NUM_THREADS >$@
here: MUSTER_LOCAL = 1
here:
	@echo $${MUSTER_NODE-local} >$@
sub:
	@cd sub && $(MAKE)
piped:
	@false | true
END
    printf '%s\n' export .ONESHELL: inner: $'\t@node=$$MUSTER_NODE' $'\t@echo $$node $$MODE >$@' >sub/Makefile
    INHERITED=three run -0 bounded "${on_pool[@]}" GIVEN=two </dev/null
    same "$output" 'it'\''s "plain"' two three 3 local 'w1 it'\''s "sub"' '/bin/bash Makefile local'
    same "$(muster status --json | jq length)" 4
    run -2 bounded "${on_pool[@]}" piped </dev/null
}

@test "make: Ctrl-C, a failing recipe and a restart of the coordinator" {
    unset MAKEFLAGS MAKELEVEL
    serve
    worker w1 --slots 2
    cat >Makefile <<'END'
all: a.txt b.txt
	@cat $^ >$@
%.txt:
	@echo half >$@; echo $$$$ >>$*.pids; until [ -e go ]; do sleep 0.1; done; echo $* >$@
failing:
	@echo unreadable >&2; exit 3
END
    start_in_group "${on_pool[@]}"
    eventually has_lines 1 a.pids
    eventually has_lines 1 b.pids
    press_ctrl_c
    same "$status" 130
    eventually gone "$(<a.pids)" "$(<b.pids)"
    [[ ! -e a.txt && ! -e b.txt ]]
    eventually job_has 1 '.state == "cancelled"'

    run -2 bounded "${on_pool[@]}" failing </dev/null
    mentions "$output" '^unreadable$'
    mentions "$output" 'failing\] Error 3$'

    start_in_group "${on_pool[@]}"
    eventually has_lines 2 a.pids
    eventually has_lines 2 b.pids
    started=$coordinator stop KILL
    touch go
    eventually grep -qx a a.txt
    serve
    ends_well "$engine"
    same "$(cat all; cat ./?.pids | wc -l)" a b 4
}
