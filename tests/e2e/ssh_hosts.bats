#!/usr/bin/env bats
# SSH hosts that are set up differently from this machine.
# shellcheck disable=SC2016,SC2154

load helper
load ssh

# mount_at_login HOST ARGUMENT...: each login to that host sees one more mount.
mount_at_login() {
    require_namespaces
    echo "exec unshare -rm sh -c 'mount ${*:2} && exec sh'" >>"$hosts/$1/login"
}

@test "a host without dash runs the commands of a dash script with its own sh" {
    require dash
    start_sshd
    mkdir shells tools
    cp "$(command -v dash)" shells/dash
    ln -s /usr/bin/{sh,unshare,mount,uname,sha256sum,head,mkdir,chmod,ln,rm,touch,find} tools
    echo "PATH=$PWD/tools" >"$hosts/a/login"
    mount_at_login a -t tmpfs none "$PWD/shells"
    run -0 bounded shells/dash -c 'muster run -k -S a "echo {} && ! command -v dash" ::: 1 "a  b"; exit'
    same "$output" 1 'a  b'
}

@test "a program that is sent runs on a host whose temporary directory forbids that" {
    start_sshd
    mkdir noexec
    echo "export TMPDIR=$PWD/noexec" >"$hosts/a/login"
    mount_at_login a -t tmpfs -o noexec none "$PWD/noexec"
    printf '#!/bin/sh\necho ran "$1"\n' >script
    chmod +x script
    run -0 muster run -k -S a --basefile script ./script ::: 1 2
    same "$output" 'ran 1' 'ran 2'
    run -0 muster run -S a --transferfile {} ./{} 3 ::: script
    same "$output" 'ran 3'
    eventually no_ssh_processes
    same "$(find "$hosts/a" -name script)" ''
}

@test "an account that PAM refuses is tried twice, and reported" {
    require_namespaces
    mkdir pam
    printf '%s required pam_permit.so\n' auth account session >pam/sshd
    sshd_wrapper=(unshare --mount)
    ((EUID == 0)) || sshd_wrapper+=(--map-current-user --keep-caps)
    sshd_wrapper+=(sh -c 'mount --bind pam /etc/pam.d && exec "$@"' -)
    start_sshd 'UsePAM yes'
    sed -i '/account/s/permit/deny/' pam/sshd
    run -255 muster run -S a true ::: 1
    same "$(grep -c 'by PAM account configuration' "$hosts/log")" 2
    mentions "$output" 'cannot use a: Connection closed.*refuse this account'
}
