#!/usr/bin/env bats
# muster sim flood, echo, bfs and elect. unit/sim_graph.c checks the algorithms on random graphs.
# shellcheck disable=SC2016
load helper

# shows JQ-CONDITION SIMULATION OPTION...
shows() {
    require muster-sim-graph
    local report
    report=$(muster sim "${@:2}" --json)
    holds "$1" <<<"$report" || { echo "not $1: $report" && false; }
}

# refuses PATTERN SIMULATION OPTION...
refuses() {
    require muster-sim-graph
    refused "$1" sim "${@:2}"
}

@test "each generator makes its graph" {
    local graph nodes edges depth
    while read -r graph nodes edges depth; do
        shows ".nodes == $nodes and .edges == $edges and .depth == $depth and .time == $depth and
               .messages == 2 * $edges - $nodes + 1" flood --graph "$graph"
    done <<'END'
ring:100 100 100 50
ring:1 1 0 0
path:7 7 6 6
star:9 9 8 1
star:1 1 0 0
tree:15 15 14 3
grid:8x3 24 37 9
torus:4x5 20 40 4
band:20:3 20 60 4
hypercube:6 64 192 6
complete:50 50 1225 1
END
    shows '.nodes == 1000 and .edges == 2000' flood --graph random:1000:4
    shows '.edges == 45' flood --graph random:10:9
}

@test "timing decides what flooding builds, but not what the exact algorithms build" {
    shows '.depth == 49 and .time <= 1 and .adversary == "long-way-first" and (.breadth_first | not)' \
        flood --graph complete:50 --timing worst
    local algorithm
    for algorithm in dijkstra bellman-ford synchronizer beta gamma covers; do
        shows '.source == 9 and .depth == 12 and .depth_sum == 352 and .messages <= .message_bound' \
            bfs --graph grid:8x8 --source 9 --algorithm "$algorithm" --timing async
    done
    shows '.messages == 224 and .messages_by_kind.echo == 63 and .counted == 64' echo --graph grid:8x8
    shows '.messages == 63 and .time == 14' echo --graph grid:8x8 --algorithm convergecast
    shows '.counted == 64' elect --graph grid:8x8 --algorithm echo --timing async
    for algorithm in min-id echo merge; do
        shows '.leader == 0 and .agreeing == 200' \
            elect --graph random:200:3 --algorithm "$algorithm" --timing worst
    done
}

@test "a trace lists each message that is counted, and a seed replays" {
    require muster-sim-graph
    run -0 muster sim echo --graph path:3 --trace
    same "$(head -4 <<<"$output")" '1.000000 0 -> 1 explore root 0 depth 1' \
        '2.000000 1 -> 2 explore root 0 depth 2' '3.000000 2 -> 1 echo root 0 count 1' \
        '4.000000 1 -> 0 echo root 0 count 2'
    mentions "$output" '^messages +4 +bound 2m = 4'
    local run=(muster sim elect --algorithm merge --graph random:30:4 --timing async --trace --json)
    "${run[@]}" --seed 5 >report 2>trace
    [[ $(wc -l <trace) == $(jq .messages report) ]]
    "${run[@]}" --seed 5 2>&1 >/dev/null | cmp - trace
    run -1 cmp -s trace <("${run[@]}" --seed 6 2>&1 >/dev/null)
}

@test "lists of graphs and algorithms give a table, and a chart of messages against time" {
    printf '1 2\n2 3\n' | tee 'a,b' >'<c>'
    shows '.nodes == 3' bfs --graph a,b
    shows 'map(.algorithm) == ["min-id", "extinction", "merge"]' elect --graph a,b --algorithm all,echo
    local lists=(bfs --graph 'path:1,<c>,band:60:4' --algorithm all --timing async)
    shows 'length == 21 and .[20].graph == "band:60:4" and .[20].algorithm == "covers"' "${lists[@]}"
    shows "(.[19] | del(.graph)) == $(muster sim bfs --graph band:60:4 --algorithm gamma --timing async --json)" \
        "${lists[@]}"
    run -0 muster sim "${lists[@]}" --svg chart.svg
    mentions "$output" '^band:60:4: n = 60, m = 240, r = 8$'
    mentions "$output" '^beta +[0-9]+ +421 .* yes$'
    [[ $(grep -c '<title>' chart.svg) == 21 ]]
    grep -qF '>&#60;c&#62;</text>' chart.svg
    run -1 grep -wiE 'nan|inf' chart.svg
    refuses 'no algorithm delta' bfs --graph ring:5 --algorithm beta,delta
    refuses 'empty name' bfs --graph ring:5,
    refuses 'at most 16' bfs --graph "$(seq -s, -f ring:%g 17)"
    refuses 'one graph and one algorithm' bfs --graph ring:5,ring:6 --trace
}

@test "the three formats give one graph, however they were saved" {
    printf '10 2\n2 7\n7 10\n7 2\n7 7\n7 30\n' >plain
    printf '\xef\xbb\xbf# from,to\r\n"10","02"\r\n\r\n2\t7 0.5\r\n7.0;1e1 {}\r\n7, 30 # far' >saved.csv
    echo 'graph [ directed 1 node [ id 10 ] node [ id 2 ] node [ id 30 ] node [ id 7 ]' >g.gml
    printf '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="undirected">' >g.graphml
    printf '<node id="%s"/>' 30 10 7 2 >>g.graphml
    # shellcheck disable=SC2046,SC2183
    printf 'edge [ source %s target %s ]\n' $(<plain) >>g.gml
    # shellcheck disable=SC2046,SC2183
    printf '<edge source="%s" target="%s"/>' $(<plain) >>g.graphml
    echo ']' >>g.gml
    echo '</graph></graphml>' >>g.graphml
    for file in plain saved.csv g.gml g.graphml; do
        shows '.nodes == 4 and .edges == 4 and .leader == 2 and .depth_sum == 4' elect --graph $file
    done
    shows '.source == 30 and .depth_sum == 5' bfs --graph g.gml --source 30
    printf 'n10 n9\nn9 n11\n' >named
    shows '.leader == "n9"' elect --graph named
}

@test "a graph that cannot be used is refused with the cause" {
    printf '1 2\n3 4\n' >apart
    refuses 'disconnected.*such as 3' flood --graph apart
    printf '1 2\n3\n' >short
    refuses 'malformed at line 2' flood --graph short
    printf 'from to\n1 2\n' >headed
    refuses 'line 2.*heading' flood --graph headed
    printf '1,2\n#REF!,2\n' >broken
    refuses 'line 2' flood --graph broken
    printf 'a \033[2J\n' >escape
    refuses 'printable' flood --graph escape
    printf '1 2\n' | iconv -t UTF-16 >wide
    refuses 'UTF-16' flood --graph wide
    echo 'graph [ node [ id 1 ] edge [ source 1 target 2 ] ]' >bad.gml
    refuses 'malformed.*node id' flood --graph bad.gml
    echo '<graphml><graph' >bad.graphml
    refuses 'malformed' flood --graph bad.graphml
    refuses 'no nodes' flood --graph /dev/null
    refuses 'No such file' flood --graph absent
    refuses 'neither a file nor a generator' flood --graph donut:3
    refuses 'form is grid:AxB' flood --graph grid:8
    refuses 'width must be' flood --graph band:6:3
    refuses 'more than' flood --graph hypercube:99999999999999999999
    refuses 'no node 5' flood --graph ring:5 --source 5
    refuses 'no algorithm merge' bfs --graph ring:5 --algorithm merge
    refuses 'sync, async or worst' flood --graph ring:5 --timing soon
}

@test "the picture has the tree, the other edges and the names as text" {
    printf 'a <b>\n<b> c&d\nc&d a\n' >graph
    shows '.nodes == 3' flood --graph graph --svg tree.svg
    [[ $(grep -c '^<line' tree.svg) == 2 && $(grep -c '^<path' tree.svg) == 1 ]]
    grep -qF '>&#60;b&#62;</text>' tree.svg
    muster sim flood --svg --graph graph | cmp - tree.svg
    refuses 'cannot write /dev/full' flood --graph graph --svg /dev/full
}

# MUSTER_TOPOLOGIES may name a folder of real networks, with an expected.tsv laid out like this one.
@test "the claims hold on networks whose distances are known" {
    require muster-sim-graph
    printf '%s\t' file nodes edges connected source depth depth_sum >expected.tsv
    printf 'diameter\npetersen\t10\t15\tyes\t3\t2\t15\t2\n' >>expected.tsv
    for i in 0 1 2 3 4; do
        printf '%d %d\n' $i $(((i + 1) % 5)) $i $((i + 5)) $((i + 5)) $(((i + 2) % 5 + 5))
    done >petersen
    local folder file nodes edges connected source depth depth_sum diameter timing algorithm on
    for folder in . ${MUSTER_TOPOLOGIES:+"$MUSTER_TOPOLOGIES"}; do
        while read -r file nodes edges connected source depth depth_sum diameter; do
            on=(--graph "$folder/$file" --source "$source")
            if [[ $connected == no ]]; then
                refuses disconnected flood "${on[@]}"
                continue
            fi
            local exact=".depth == $depth and .depth_sum == $depth_sum"
            local bounded='.messages <= .message_bound and .time <= .time_bound'
            shows "$exact and .time == $depth and .messages == 2 * $edges - $nodes + 1" flood "${on[@]}"
            for timing in async worst; do
                on+=(--timing "$timing")
                shows ".messages == $nodes - 1" echo --algorithm convergecast "${on[@]}"
                for algorithm in dijkstra bellman-ford synchronizer beta gamma covers; do
                    shows "$exact and $bounded" bfs --algorithm "$algorithm" "${on[@]}"
                done
                for algorithm in min-id echo merge; do
                    shows ".leader == 0 and .agreeing == $nodes and .radius <= $diameter and $bounded" \
                        elect --algorithm "$algorithm" "${on[@]}"
                done
            done
        done < <(tail -n +2 "$folder/expected.tsv")
    done
}
