#!/usr/bin/env bats
# Hosts of another architecture, a restricted OpenSSL, and the packages of RHEL's relatives.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load ssh

# The host b says that it is a vax. Its build is this one with more at the end.
mix_architectures() {
    start_sshd
    mkdir bin vax
    cp "$MUSTER_BUILD/bin/muster" bin
    { cat bin/muster && echo vax; } >bin/muster-static-vax
    : >"bin/muster-static-vax' '"
    PATH=$PWD/bin:$PATH
    printf '#!/bin/sh\n[ "$1" = -sm ] && echo Linux vax || /bin/uname "$@"\n' >vax/uname
    chmod +x vax/uname
    echo "PATH=$PWD/vax:\$PATH" >"$hosts/b/login"
}

each_has_its_build() {
    cmp bin/muster "$hosts"/a/.local/state/muster/builds/*/muster
    cmp bin/muster-static-vax "$hosts"/b/.local/state/muster/builds/*/muster
}

@test "run -S sends each host the build for its architecture" {
    mix_architectures
    run -0 muster run -S a,b --nonall 'basename "$HOME"'
    same "$(sort <<<"$output")" a b
    each_has_its_build
}

@test "up makes one pool of two architectures" {
    mix_architectures
    muster up -S a,b --listen 127.0.0.1:0
    each_has_its_build
    run -0 muster down
    same "$output" 'muster: b: stopped' 'muster: a: stopped'
}

# As in FIPS mode, OpenSSL takes only algorithms with a property that Ed25519 lacks. Here all do.
restrict_openssl() {
    printf '%s\n' 'openssl_conf = main' '[main]' 'alg_section = algorithms' '[algorithms]' \
        'default_properties = fips=yes' >openssl.cnf
    export OPENSSL_CONF=$PWD/openssl.cnf
}

@test "an OpenSSL without Ed25519 is named, whether a node is new or has its keys" {
    serve
    worker old
    at old enlist leave
    restrict_openssl
    MUSTER_HOME=$PWD/hub refused 'needs Ed25519' serve --listen 127.0.0.1:0
    MUSTER_HOME=$PWD/new refused 'needs Ed25519' join "$token"
    MUSTER_HOME=$PWD/new refused 'needs Ed25519' login "$(OPENSSL_CONF=/dev/null muster invite --role user)"
    kill "$coordinator"
    eventually gone "$coordinator"
    refused 'needs Ed25519' serve
    refused 'does not offer SHA-256' run -S 'false host' echo ::: 1
}

@test "the static binary makes a pool whatever the host's OpenSSL is told" {
    [[ -e $MUSTER_BUILD/bin/muster-static ]] || skip 'muster-static is missing'
    mkdir bin
    ln -s "$MUSTER_BUILD/bin/muster-static" bin/muster
    PATH=$PWD/bin:$PATH
    restrict_openssl
    serve
    worker a
    run -0 --separate-stderr muster run --pool echo ::: pooled
    same "$output" pooled
}

@test "with dnf, what is missing and on offer is installed, with the builder's repository on" {
    mkdir bin
    ln -s /usr/bin/{bash,sed,sort,xargs,echo} bin
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    printf '#!/bin/bash\n[[ $4 != @(libuv|raft|igraph)-devel ]]\n' >bin/rpm
    cat >bin/dnf <<'END'
#!/bin/bash
case $* in
*repolist*) printf '%s  Rocky Linux 9  disabled\n' crb crb-source devel ;;
*--enablerepo=crb\ repoquery\ raft-devel) echo raft-devel-0:0.22.1-1.el9.x86_64 ;;
install*) echo "$*" >installed ;;
esac
END
    chmod +x bin/{sudo,rpm,dnf}
    PATH=$PWD/bin "$BATS_TEST_DIRNAME/../../scripts/packages" install build
    same "$(<installed)" 'install --assumeyes --quiet --enablerepo=crb libuv-devel raft-devel'
}
