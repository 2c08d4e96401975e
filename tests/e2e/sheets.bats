#!/usr/bin/env bats
# Sample sheets as people and spreadsheets save them.

load helper

# gives_clean_tasks TEXT OPTION...: with the sheet that printf makes of TEXT.
gives_clean_tasks() {
    printf '%b' "$1" >sheet
    run -0 muster run -k --header : "${@:2}" 'printf "[%s]" {sample} {read_count}; echo' :::: sheet
    same "$output" '[a b][1]' '[c][2]'
}

# stops_at LINE PATTERN TEXT COMMAND: the message names the line. What ran is left in $output.
stops_at() {
    printf '%b' "$3" >sheet
    run -255 --separate-stderr muster run -k --csv --header : "$4" :::: sheet
    # shellcheck disable=SC2154
    mentions "$stderr" "line $1 of sheet: .*$2"
}

@test "rows without values, and a repeated header, make no tasks" {
    gives_clean_tasks '\nsample,read_count\n\na b,1\n,\n  \n"",""\n,,,\nc,2\n\n' --csv
    gives_clean_tasks 'sample,read_count\na b,1\nsample,read_count\nc,2\n' --colsep ,
    printf 'name\nx\n\nname\n' >list
    same "$(muster run -k --header : echo '[{name}]' :::: list)" '[x]' '[name]'
    same "$(muster run -k --header : echo '[{name}]' ::: name x '')" '[x]' '[]'
}

@test "titles above the header are passed over" {
    gives_clean_tasks 'Run 7: 5" plates\n\nsample,read_count\na b,1\nc,2\n' --csv
    gives_clean_tasks 'Run 7,\nDate,2024-05-03\n,\nsample,read_count\na b,1\nc,2\n' --csv
    gives_clean_tasks '# From the lab\nsample\tread_count\na b\t1\nc\t2\n'
}

@test "a row that could be either the header or data is an error, and nothing runs" {
    local sheet
    for sheet in 'sample_id,type\ns1,blank\ns2,sample\ns3,control\n' 'id;type\n\ns2;sample\ns3;x\n' \
        'Title\n,type\ns1,sample\ns2,x\n' 'id\ns1\nsample\ns3\n' 'Sample,Plate 7\n\nsample,n\na,1\n'; do
        stops_at 3 'either the header or data' "$sheet" 'echo {sample}'
        same "$output" ''
    done
    printf 'Sample,type\ns1,sample\n' >sheet
    same "$(muster run --csv --header : echo '{Sample}' :::: sheet)" s1
    same "$(muster run --csv --header : echo '{sample}' '{type}' :::: sheet)" 's1 sample'
    printf 'Sample\nsample,n\na,1\n' >sheet
    same "$(muster run --csv --header : echo '{sample}' :::: sheet)" a
}

@test "the header is found when it arrives after the title, and the list stays open" {
    { echo Title && echo && echo 'name;n' && echo 'first;1' && eventually test -e first; } |
        muster run --csv --header : touch '{name}'
    same "$(ls)" first
}

@test "the separator is the one under which the header has the command's names" {
    gives_clean_tasks 'sample;read_count\n"a b";1\nc;2\n' --csv
    gives_clean_tasks 'Title\r\nsample\tread_count\r\na b\t1\r\nc\t2\r\n' --csv
    gives_clean_tasks '\xef\xbb\xbfsep=;\r\nsample;read_count\r\na b;1\r\nc;2\r\n' --csv
    gives_clean_tasks '"sample","read_count"\n"a b","1"\n"c","2"\n' --colsep ,
    gives_clean_tasks 'sample,read_count\na b,1\nc,2\n'
    same "$(printf 'x;y\n1,5;2\n' | muster run --csv --header : echo '{2}' '{1}')" '2 1,5'
    same "$(printf 'sep=;\n1,5;2\n' | muster run --csv echo '{2}' '{1}')" '2 1,5'
}

@test "a name matches in any case, and whatever blanks surround it" {
    gives_clean_tasks 'Sample ,Read Count\xc2\xa0\na b,1\nc,2\n' --csv
    gives_clean_tasks 'sample, read_count\na b, 1\nc, 2\n' --csv
    same "$(printf 'N,n\n1,2\n' | muster run --csv --header : echo '{n}' '{N}')" '2 1'
}

@test "unnamed columns are dropped on the right, and kept on the left" {
    printf ',x,,\nrow,1,,\nnext,2\n' >sheet
    same "$(muster run -k --csv --header : 'printf "[%s]"' :::: sheet)" '[row][1][next][2]'
}

@test "a name that no column has is an error, and nothing runs" {
    stops_at 2 'did you mean \{sample\}' 'Title\nsample,n\na,1\n' 'echo {n} out/{smaple}.txt'
    same "$output" ''
    stops_at 1 'names only \{sample\} \{n\}' 'sample,n\na,1\n' 'echo "$(echo {dose})"'
    stops_at 1 'has 2 columns' 'sample,n\na,1\n' 'echo {3}'
    stops_at 1 'several columns' 'n,n\na,1\n' 'echo {n}'
    printf 'sample\na\n' >sheet
    refused 'line 1 of sheet.*smaple' run --header : --output '{smaple}' 'touch {out}' :::: sheet
    refused 'line 1 of sheet.*smaple' run --header : -q touch '{smaple}' :::: sheet
    refused 'line 1 of sheet.*--colsep' run --colsep , touch '{1}' '{2}' :::: sheet
    same "$(find . -type f ! -name 'separate-stderr*')" ./sheet
}

@test "another language's braces are left alone, and choose no header" {
    printf 'file,n\nsheet,1\nprint,2\n' >sheet
    run -0 --separate-stderr muster run -k --csv --header : "echo {1} | awk '{print}'" :::: sheet
    same "$output" sheet print
}

@test "an empty sheet has no tasks" {
    run -0 muster run --csv --header : echo '{sample}' </dev/null
    same "$output" ''
}

@test "a row that does not fit the header is an error, and its task never runs" {
    stops_at 3 'has 1 column, and the header on line 1 has 2' 'a,b\n1,2\n3\n' 'echo {a}'
    same "$output" 1
    stops_at 2 'has 3 columns.*needs quotes' 'a,b\nDoe, J,\n' 'echo {a}'
    same "$output" ''
    stops_at 3 'if that is a title' 'Title,\nSubtitle,\na,b\n1,2\n' echo
    same "$output" ''
}

@test "a row of units or of totals is an error, but a sample may be called total" {
    stops_at 2 units 'a,b\n,(kg)\nx,2\n' 'echo {a}'
    same "$output" ''
    stops_at 4 totals 'a,b\nx,1.5\ny,2\nTotal,3.5\n' 'echo {a}'
    same "$output" x y
    printf 'a,b\nx,1\ny,2\ntotal,9\n' >sheet
    same "$(muster run -k --csv --header : echo '{a}' :::: sheet)" x y total
}

@test "a stage reads a sheet in the same way, and so do the stages that follow it" {
    printf 'Title\nSample;n\nx;1\n;\n' >sheet
    printf '%s\n' 'stages:' '  - {name: a, run: "echo {n}", items-from: sheet, csv: true, header: ":"}' \
        '  - name: b' '    each: a' '    run: echo {sample} $(cat)' >job.yaml
    run -0 --separate-stderr muster job job.yaml
    same "$output" 'x 1'
    sed -i s/sample/smaple/ job.yaml
    refused 'job.yaml, line 5: .*smaple' job job.yaml
}
