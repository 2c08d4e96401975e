# shellcheck shell=bash
# Workers that confine tasks, under an account that is not root. It is loaded after pool.
# shellcheck disable=SC2154

# Makes what the worker NAME's account needs: its home ./NAME-home, with a secret in it, and
# $shared, which anyone may write. Sets $as_lender to the start of a command that runs as it.
prepare_lender() {
    require bwrap
    require_namespaces
    shared=$BATS_TEST_TMPDIR/shared
    local home=$PWD/$1-home bin=$BATS_TEST_TMPDIR/bin
    mkdir -p "$home" "$shared" "$bin"
    echo hush >"$home/secret"
    [[ -e $bin/muster ]] || cp "$MUSTER_BUILD/bin/muster" "$bin"
    as_lender=(env "HOME=$home" "MUSTER_HOME=$home/state" "PATH=$bin:/usr/bin:/bin" LENDER_KEY=hush)
    ((EUID == 0)) || return 0
    chmod o+x "$BATS_RUN_TMPDIR"
    chmod 777 "$shared" "$TMPDIR"
    chown -R 65534:65534 "$home"
    as_lender+=(setpriv --reuid=65534 --regid=65534 --clear-groups)
}

# lender NAME [OPTION]...: as `worker`, under that account.
lender() {
    prepare_lender "$1"
    start "${as_lender[@]}" muster join "${token:=$(muster invite)}" --slots 1 --name "$@" 2>>"$1.log"
    eventually node_is "$1" ready
}

# Runs one command in the pool, as it is typed.
task() {
    muster run --pool -N0 "$@" ::: 1
}

# A task that holds $shared/held has processes for as long as that is locked.
is_held() {
    [[ -e $shared/held ]] && ! flock -n "$shared/held" true
}

is_released() {
    flock -n "$shared/held" true
}
