#!/usr/bin/env bats
# The workers of one run, which fetch files from each other.
# shellcheck disable=SC2016,SC2154

load helper
load ssh

# start_run: three hosts each read big, and wait for the file go.
start_run() {
    require ss
    start_sshd
    muster run -S a true ::: install
    head -c 8M /dev/urandom >big
    start muster run -j1 -S a-1,a-2,a-3 --basefile big \
        "cksum <big >>$PWD/sums; until [ -e $PWD/go ]; do sleep 0.05; done #" ::: 1 2 3
    eventually has_lines 3 sums
    same "$(sort -u sums)" "$(cksum <big)"
}

copies_sent() {
    awk '/^wchar/ { print int($2 / 8388608) }' "/proc/$started/io"
}

# Where the agents listen.
addresses() {
    ss -Hltnp | grep -E "pid=($(ssh_processes | paste -sd '|'))," | awk '{ print $4 }'
}

end_run() {
    touch go
    finish
    same "$status" 0
    eventually no_ssh_processes
}

@test "SSH hosts take a file from each other, and turn away a stranger" {
    require openssl
    start_run
    (($(copies_sent) < 3))
    same "$(addresses | cut -d : -f 1)" 127.0.0.1 127.0.0.1 127.0.0.1
    openssl req -x509 -newkey ed25519 -nodes -subj /OU=worker/CN=worker -set_serial 2 \
        -keyout key -out certificate 2>/dev/null
    # The preamble, and a request for a file link.
    printf '\0MUSTER\n\2\0\0\0%020d\3\0\0\0\360\32\1' 0 |
        bounded openssl s_client -quiet -alpn muster-neighbour -key key -cert certificate \
            -connect "$(addresses | head -n 1)" >answer 2>/dev/null || true
    grep -aq 'the certificate is from another pool' answer
    end_run
}

@test "with MUSTER_NO_PEERS no host listens" {
    MUSTER_NO_PEERS=1 start_run
    (($(copies_sent) >= 3))
    same "$(addresses)" ''
    end_run
}
