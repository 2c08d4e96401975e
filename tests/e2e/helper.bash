# shellcheck shell=bash
# Gives each test its own directory, homes and TMPDIR, and puts a bound on every wait.

bats_require_minimum_version 1.5.0

: "${MUSTER_BUILD:=$BATS_TEST_DIRNAME/../../build}"

setup() {
    unset "${!PARALLEL@}" "${!XDG_@}" CUDA_VISIBLE_DEVICES
    export HOME=$BATS_TEST_TMPDIR/home MUSTER_HOME=$BATS_TEST_TMPDIR/state
    export TMPDIR=$BATS_TEST_TMPDIR/tmp SHELL=$BASH LC_ALL=C TERM=xterm
    export PATH=$MUSTER_BUILD/bin:$PATH
    mkdir "$HOME" "$TMPDIR" "$BATS_TEST_TMPDIR/work"
    cd "$BATS_TEST_TMPDIR/work" || return
}

# Whatever a test starts in the background is listed in ./pids. The directory tells such a
# process from a stranger that has reused its number.
teardown() {
    kill_started
}

kill_started() {
    local pid
    cd "$BATS_TEST_TMPDIR/work" || return
    [[ -e pids ]] || return 0
    while read -r pid; do
        if [[ /proc/$pid/cwd -ef . ]]; then kill -9 "$pid" || true; fi
    done <pids
}

require() {
    command -v "$1" >/dev/null || skip "$1 is missing"
}

require_namespaces() {
    unshare -rm true || skip "user namespaces are not allowed"
}

bounded() {
    timeout -s KILL "${bound_s-60}" env --default-signal "$@" 3>&-
}

muster() {
    bounded muster "$@"
}

# Runs a program in the background, as $started.
start() {
    env --default-signal "$@" 3>&- &
    started=$!
    echo "$started" >>pids
}

# stop SIGNAL: sends it to $started, and waits for the end. Sets $status.
stop() {
    kill -s "$1" "$started"
    finish
}

# shellcheck disable=SC2034
finish() {
    eventually gone "$started"
    status=0
    wait "$started" || status=$?
}

# Retries a command until it succeeds. Tasks use it too, to wait for the test.
eventually() {
    local deadline_s=$((SECONDS + 40)) pauses=(0.02 0.05 0.1) tries=0
    until "$@"; do
        if ((SECONDS > deadline_s)); then
            echo "never happened: $*" >&2
            return 1
        fi
        # A try can cost a tenth of a core's second, which a long wait should not take from others.
        sleep "${pauses[tries++ / 4]-0.2}"
    done
}

gone() {
    local pid
    for pid; do
        if grep -qs '^State:.[^Z]' "/proc/$pid/status"; then return 1; fi
    done
}

# has_lines COUNT FILE: it has at least that many.
has_lines() {
    [[ -e $2 ]] && (($(wc -l <"$2") >= $1))
}

export -f bounded eventually has_lines

# same ACTUAL LINE...
same() {
    diff -au --label expected --label actual <(printf '%s\n' "${@:2}") <(printf '%s\n' "$1")
}

# mentions TEXT PATTERN, in any case.
mentions() {
    grep -aqiE -- "$2" <<<"$1" || {
        printf 'no /%s/ in: %s\n' "$2" "$1"
        return 1
    }
}

# holds JQ-CONDITION [JQ-OPTION]...: of standard input. jq 1.6's -e alone passes when that is empty.
holds() {
    jq -en "${@:2}" "[input | ($1)] == [true]" >/dev/null
}

# refused PATTERN ARGUMENT...: muster fails, and says that.
# shellcheck disable=SC2154
refused() {
    run -255 muster "${@:2}"
    mentions "$output" "$1"
}

# Runs a program as a user whom permissions and process limits bind, as they do not bind root.
unprivileged() {
    if ((EUID != 0)); then
        bounded "$@"
        return
    fi
    cp "$MUSTER_BUILD/bin/muster" "$TMPDIR"
    chmod o+x "$BATS_RUN_TMPDIR"
    chown -R 65534:65534 "$BATS_TEST_TMPDIR"
    PATH=$TMPDIR:/usr/bin:/bin bounded setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

# Runs a command line on a terminal where nobody types, and prints what the terminal was sent.
on_terminal() {
    [[ -p $TMPDIR/keyboard ]] || mkfifo "$TMPDIR/keyboard"
    bounded script -qefc "stty cols 200 rows 50; $1" "$TMPDIR/screen" <>"$TMPDIR/keyboard"
}

# Runs muster and fails if it needs 32 MB. The sanitizers alone need more.
muster_in_flat_memory() {
    local result=0
    bounded time -qf %M -o "$TMPDIR/peak_kb" muster "$@" || result=$?
    if [[ ${MUSTER_SANITIZE-} != 1 ]] && (($(<"$TMPDIR/peak_kb") >= 32000)); then
        echo "peak memory: $(<"$TMPDIR/peak_kb") kB" >&2
        return 200
    fi
    return "$result"
}
