#!/usr/bin/env bats
# Coming back after a reboot. crontab, systemctl and loginctl are stand-ins that keep files.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load coordinators

stand_in() {
    mkdir -p tools
    printf '#!/bin/sh\ncd "%s"\n%s\n' "$PWD" "$2" >"tools/$1"
    chmod +x "tools/$1"
}

stand_ins() {
    stand_in crontab 'if [ "$1" = - ]; then cat >table; elif [ -e table ]; then cat table
        else echo "no crontab for you" >&2; exit 1; fi'
    stand_in systemctl 'echo "$*" >>calls'
    stand_in loginctl 'echo "$*" >>calls'
    PATH=$PWD/tools:$PATH
}

# What a reboot starts is nobody's child, and is known by its directory.
teardown() {
    cd "$BATS_TEST_TMPDIR/work" || return
    pgrep -x muster >>pids || true
    kill_started
}

@test "cron brings back a coordinator and an idle-time worker, with their options and no token" {
    stand_ins
    printf '# mine\n\n0 5 * * * backup\n' | tee table >before
    serve
    stop TERM
    serve
    same "$(muster autostart status)" 'serve  off  running' 'join   off  stopped'
    muster autostart on
    mentions "$(muster autostart status)" '^serve +on +running +by cron'
    sed -i 's/^@/#@/' table
    mentions "$(muster autostart status)" '^serve +off +running +cron no longer has'
    muster autostart on
    local desk="$BATS_TEST_TMPDIR/my desk"
    launch_worker 'my desk' --name desk --slots 3 --idle-after 0 --ignore cpu,terminal,desktop,battery,memory \
        --busy-if "test -e 'owner'\\''s 100%'"
    eventually node_is desk ready
    MUSTER_HOME=$desk muster autostart on
    MUSTER_HOME=$desk muster autostart on
    same "$(grep -c '^@reboot ' table)" 2
    run ! grep -r muster1- table "$desk"/hosts/*/*.sh

    stop TERM
    started=$coordinator stop TERM
    sed -n 's/^@reboot //p' table | while read -r line; do
        (cd / && bounded env -i HOME="$HOME" PATH=/usr/bin:/bin sh -c "$line" </dev/null)
    done
    eventually node_is desk ready
    same "$(muster nodes --json | jq -c 'map([.name, .slots]) | sort')" '[["desk",3],["hub",0]]'
    same "$(muster run --pool echo ::: back)" back
    touch "owner's 100%"
    eventually node_is desk owner-busy

    muster autostart off
    MUSTER_HOME=$desk muster autostart off
    cmp table before
    mentions "$(muster autostart off 2>&1)" 'was not on'
}

@test "--systemd replaces the crontab's line with a unit that runs the node" {
    stand_ins
    serve --slots 2
    muster autostart on
    muster autostart on --systemd
    [[ ! -s table ]]
    local unit
    unit=$(echo "$HOME"/.config/systemd/user/muster-*.service)
    same "$(<calls)" enable-linger "--user --quiet enable ${unit##*/}"

    stop TERM
    muster autostart status --json | holds 'map([.command, .on, .running, .by]) ==
        [["serve", true, false, "systemd"], ["join", false, false, null]]'
    eval "start $(sed -n 's/^ExecStart=//p' "$unit")"
    eventually node_is hub ready
    same "$(muster nodes --json | jq '.[0].slots')" 2
    muster autostart off
    same "$(tail -1 calls)" "--user --quiet disable ${unit##*/}"
    [[ ! -e $unit ]]
    stop TERM
    same "$status" 0
}

@test "autostart names what stops it, and leaves the crontab and the home as they were" {
    stand_ins
    run -255 muster autostart on
    mentions "$output" 'start one first'
    serve
    stand_in crontab '[ "$1" = - ] && exec cat >table; echo "spool: I/O error" >&2; exit 1'
    run -255 muster autostart on
    mentions "$output" 'cannot read your crontab .spool: I/O error'
    stand_in loginctl 'exit 1'
    run -255 muster autostart on --systemd
    mentions "$output" 'enable-linger. failed'
    export MUSTER_HOME=$BATS_TEST_TMPDIR/100%
    stop TERM
    serve
    run -255 muster autostart on
    mentions "$output" 'another MUSTER_HOME'
    same "$(find "$BATS_TEST_TMPDIR" -name table -o -name '*.sh' -o -name '*.service')" ''
}

@test "cron brings back a coordinator that began with --join" {
    stand_ins
    first_coordinator
    add_coordinators b
    at b autostart on
    halt b
    bounded sh -c "$(sed -n 's/^@reboot //p' table)" </dev/null
    eventually coordinators_are a b
}
