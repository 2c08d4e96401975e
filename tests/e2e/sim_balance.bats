#!/usr/bin/env bats

load helper

@test "sim balance runs every task once under every policy, and the same way each time" {
    muster sim balance --nodes 1,11 --workload 300,uneven:20 --runs 3 --json >report.json
    holds '.results | length == 28 and all(.best_s <= .mean_s * 1.000001 and .mean_s <= .worst_s * 1.000001)' <report.json
    holds '.results | all(.tasks == if .workload == "300" then 300 else 20 * .nodes end)' <report.json
    holds '.results | map(select(.nodes == 1)) | all(.efficiency == 1 and .messages == 0)' <report.json
    holds '.results | map(select(.nodes == 11)) | all(.efficiency > 0.5 and .efficiency < 1 and .requests > 0)' <report.json
    muster sim balance --nodes 1,11 --workload 300,uneven:20 --runs 3 --json | cmp - report.json
}

@test "auto is the first to reach every node, and slow answers hurt the others" {
    muster sim balance --nodes 23 --workload 500 --json >report.json
    holds '.results | min_by(.all_busy_s).policy == "auto" and max_by(.efficiency).policy == "auto"' <report.json
    prompt=$(jq '.results[] | select(.policy == "rp").efficiency' report.json)
    muster sim balance --nodes 23 --workload 500 --policy rp --between-tasks --json >report.json
    holds ".results[0].efficiency < $prompt - 0.05" <report.json
}

@test "sim balance counts a tree of UTS, and auto matches rp on a deep, narrow one" {
    muster sim balance --nodes 256 --workload uts:T3 --policy auto,rp --runs 1 --json >report.json
    holds '.results | all(.tasks == 4112897) and .[0].efficiency >= .[1].efficiency' <report.json
}

@test "sim balance prints a table and draws a chart" {
    run -0 muster sim balance --nodes 3,50 --workload 10,20 --policy arr,sb --runs 2 --svg chart.svg
    ((${#lines[@]} == 9))
    mentions "${lines[8]}" '^ +50  20 +sb .*% +[0-9]+ +never$'
    (($(grep -c '<circle' chart.svg) == 8))
    same "$(tail -1 chart.svg)" '</svg>'
}

@test "sim balance names a mistake" {
    for mistake in --nodes=0 '--nodes=3,' --workload=uts:T9 --workload=flat:0 --runs=0 --link-us=0; do
        run -255 muster sim balance "$mistake"
        mentions "$output" "${mistake%=*} takes"
    done
    run -255 muster sim balance --policy best
    mentions "$output" 'no such policy'
    run -255 muster sim balance --svg missing/chart.svg
    mentions "$output" 'cannot write missing/chart.svg'
}
