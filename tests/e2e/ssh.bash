# shellcheck shell=bash
# A real sshd on loopback. Each of the hosts a, b and c is a key with a home of its own, which has
# no Muster on its PATH. What a test writes to NAME/login runs there before each command.

# sshd leaves the test's directory, and what up starts is nobody's child. Both are known by the
# test's own path in their command lines.
teardown() {
    local pid
    if [[ ${hosts-} ]]; then
        for pid in $(ssh_processes) $(pgrep -f "sshd -D -f $hosts/"); do kill -9 "$pid" || true; done
    fi
    kill_started
}

# start_sshd [LINE OF ITS CONFIGURATION]... The words of the array sshd_wrapper come before sshd.
start_sshd() {
    require ssh
    require /usr/sbin/sshd
    # As root, sshd insists on this directory, which otherwise its service makes.
    ((EUID != 0)) || mkdir -p /run/sshd
    hosts=$BATS_TEST_TMPDIR/hosts
    mkdir "$hosts"
    ssh-keygen -q -t ed25519 -N '' -f "$hosts/host_key"
    local name
    for name in a b c; do add_host "$name"; done
    printf '%s\n' "$@" "HostKey $hosts/host_key" "AuthorizedKeysFile $hosts/keys" \
        'ListenAddress 127.0.0.1' 'PidFile none' 'StrictModes no' 'UsePAM no' 'PermitUserRC no' \
        'PasswordAuthentication no' 'KbdInteractiveAuthentication no' \
        'KexAlgorithms curve25519-sha256' "SetEnv HOME=$hosts" >"$hosts/sshd_config"
    eventually try_port
    cat >>"$hosts/config" <<END
Host *
    HostName 127.0.0.1
    Port $ssh_port
    IdentitiesOnly yes
    IdentityAgent none
    StrictHostKeyChecking no
    UserKnownHostsFile $hosts/known
END
    export PARALLEL_SSH="ssh -F $hosts/config"
    ssh -F "$hosts/config" a true 2>"$hosts/probe" 3>&- ||
        skip "sshd does not let this account in: $(tail -n 1 "$hosts/probe")"
    : >"$hosts/a/logins"
}

add_host() {
    local home=$hosts/$1
    mkdir "$home"
    : >"$home/login"
    ssh-keygen -q -t ed25519 -N '' -f "$home/key"
    cat >"$home/enter" <<END
cd "$home" && echo \$\$ >>logins
export HOME="$home" TMPDIR="$TMPDIR" PATH=/usr/bin:/bin SHELL=/bin/sh
. ./login
exec "\$SHELL" -c "\$SSH_ORIGINAL_COMMAND"
END
    echo "command=\"exec sh $home/enter\" $(<"$home/key.pub")" >>"$hosts/keys"
    printf 'Host %s %s-*\n    IdentityFile %s\n' "$1" "$1" "$home/key" >>"$hosts/config"
}

# shellcheck disable=SC2154
try_port() {
    ssh_port=$((20000 + SRANDOM % 10000))
    : >"$hosts/log"
    start "${sshd_wrapper[@]}" /usr/sbin/sshd -D -f "$hosts/sshd_config" -p "$ssh_port" -E "$hosts/log"
    disown "$started"
    eventually grep -qE 'Server listening|Cannot bind' "$hosts/log"
    grep -q 'Server listening' "$hosts/log"
}

# The processes that run from a host's cache, and the ssh clients.
ssh_processes() {
    [[ ${hosts-} ]] && pgrep -f "^($hosts/|ssh -F $hosts/)"
}

no_ssh_processes() {
    ! ssh_processes >/dev/null
}
