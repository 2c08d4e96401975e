# shellcheck shell=bash
# For tests of the library's searches. tests/e2e/searcher.c describes the program.

PATH=$MUSTER_BUILD/tests:$PATH

# shellcheck disable=SC2034
policies=(auto arr grr rp nn nn-graph sb)

# What searcher prints when it has met each number up to this one once.
complete_to() {
    echo "complete $1 $(($1 * ($1 + 1) / 2)) $1"
}

# met COUNT FIELD: that many processes (1), threads (2) or nodes (3) have had work.
met() {
    [[ -e met ]] && (($(cut -d' ' -f"$2" met | sort -u | wc -l) >= $1))
}
