#!/usr/bin/env bats
# Stages of a job file that share keys through YAML's anchors and merges.

load helper

@test "a stage merges keys: its own come first, then those of the earlier merge" {
    cat >job.yaml <<'END'
defaults: &defaults
  run: echo default
  items: [x]
  tagstring: default
x-more:
  loud: &loud
    <<: *defaults
    tagstring: loud
  quiet: &quiet {tagstring: quiet, items: [y]}
stages:
  - name: only
    <<: [*loud, *quiet]
    run: echo own
END
    run -0 --separate-stderr muster job job.yaml
    same "$output" $'loud\town x'
}

@test "a stage merges another stage" {
    printf '%s\n' stages: '  - &first {name: a, run: echo got, items: [x]}' \
        '  - {<<: *first, name: b, after: a, items: [y]}' >job.yaml
    run -0 --separate-stderr muster job job.yaml
    same "$output" 'got y'
}

@test "a faulty merge, or defaults that nothing can refer to, are refused with their line" {
    printf '%s\n' stages: '  - name: a' '    <<: defaults' >job.yaml
    refused 'line 3: << takes keys to merge' job job.yaml
    printf '%s\n' stages: '  - &a' '    <<: *a' >job.yaml
    refused 'line 3: a stage merges itself' job job.yaml
    printf '%s\n' 'defaults: {retries: 2}' 'stages: [&a {name: a, run: echo, items: [x]}]' >job.yaml
    refused "line 1: unexpected key 'defaults'.*anchor" job job.yaml
    printf '%s\n' 'd: &d {retires: 2}' 'stages: [{<<: *d, name: a, run: echo, items: [x]}]' >job.yaml
    refused "line 1: unknown key 'retires'" job job.yaml
}
