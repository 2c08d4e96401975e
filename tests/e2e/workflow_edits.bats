#!/usr/bin/env bats
# What a workflow does when its files, or its job file, change under it.
# shellcheck disable=SC2016,SC2154

load helper
load workflow

@test "an input that changes or goes during the run fails only the tasks that read it" {
    for name in edited removed kept; do echo "$name" >"$name"; done
    job_file <<'END'
  - {name: first, run: "echo new >$JOB/edited; rm $JOB/removed; touch gate", outputs: [gate]}
  - name: copy
    items: [edited, removed, kept]
    run: ran {}; cp {} {}.out
    inputs: [gate]
    outputs: ["{}.out"]
END
    JOB=$PWD run -2 muster job job.yaml
    mentions "$output" 'cannot read edited: it has changed or gone since the job began'
    mentions "$output" 'cannot read removed: it has changed or gone since the job began'
    only_ran kept
    echo back >removed
    muster job job.yaml
    only_ran edited removed
    same "$(cat edited.out removed.out)" new back
}
