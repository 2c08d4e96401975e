#!/usr/bin/env bats
# For scripts/test-install. $PACKAGES holds muster.deb, muster-static and the prefix of
# `make install`. $MUSTER_BUILD is the /usr of the unpacked .deb.
# shellcheck disable=SC2016

load ../e2e/helper
load ../e2e/pool

root=$BATS_TEST_DIRNAME/../..

@test "the installed and the packaged programs run, and find their helpers" {
    cc -shared -fPIC -I"$MUSTER_BUILD/include" "$root/examples/matrix/plugin.c" -o matrix.so
    cp "$root"/examples/matrix/{tile.c,numbers.h} .
    printf '1 2\n3 4\n' >a.txt
    for prefix in "$PACKAGES/prefix" "$MUSTER_BUILD"; do
        PATH=$prefix/bin:/usr/bin:/bin
        same "$(muster run -k echo installed ::: a b)" 'installed a' 'installed b'
        muster sim chaos --seeds 1
        muster sim bfs --graph ring:4
        same "$(muster drive matrix.so -- a.txt a.txt)" '7 10' '15 22'
        same "$(bounded mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 muster run echo ::: a)" a
    done
}

@test "the files for make and Snakemake are installed and packaged, and can be run" {
    serve --slots 1
    printf 'all:\n\t@echo $$MUSTER_NODE\n' >Makefile
    printf '#!/bin/sh\n# properties = {}\n' >script
    chmod +x script
    for shipped in "$PACKAGES/prefix/share/muster" "$MUSTER_BUILD/share/muster"; do
        same "$(bounded make -s MAKEFILES="$shipped/make/muster.mk" </dev/null)" hub
        job=$("$shipped/snakemake/muster-submit" script)
        muster wait "$job"
        "$shipped/snakemake/muster-cancel" "$job"
        same "$("$shipped/snakemake/muster-status" "$job")" success
        [[ -s $shipped/snakemake/config.yaml && -s $shipped/snakemake/config.v8+.yaml ]]
    done
}

@test "the .deb names its libraries, requires no MPI, and has whole files that belong to root" {
    same "muster $(dpkg-deb --field "$PACKAGES/muster.deb" Version)" "$(muster --version)"
    depends=$(dpkg-deb --field "$PACKAGES/muster.deb" Depends)
    mentions "$depends" 'libssl3.*libuv1'
    run ! mentions "$depends" 'mpi|igraph'
    mentions "$(dpkg-deb --field "$PACKAGES/muster.deb" Recommends)" 'igraph.*mpi'
    same "$(dpkg-deb --contents "$PACKAGES/muster.deb" | grep -vE '^(-rw.r-.r-.|drwxr-xr-x|l.{9}) root/root .* \./(usr/|$)')" ''
    dpkg-deb --control "$PACKAGES/muster.deb" control
    (cd "$PACKAGES/unpacked" && md5sum --check --quiet) <control/md5sums
}

@test "the static binary runs a batch, and a pool over TLS, in a root with no library or shell" {
    require_namespaces
    mkdir -p root/{proc,dev,tmp}
    cp "$PACKAGES/muster-static" root/muster
    awk '/^```/ { shown = /c$/ && !seen++; next } shown' "$root/docs/guides/functions.md" >maths.c
    cc -static -D_GNU_SOURCE -I"$root/include" maths.c "$root/src/host/function/runtime.c" -o root/maths
    # The nodes end with the namespace of processes.
    run -0 --separate-stderr bounded unshare -rmpf --kill-child bash -ec '
        as() { env -i HOME="/$1" "$(command -v unshare)" --root=root /muster "${@:2}"; }
        mount -t proc proc root/proc
        : >root/dev/null
        mount --bind /dev/null root/dev/null
        as hub run -k --function /maths:square ::: 2 3
        as hub serve --listen 127.0.0.1:0 --slots 0 --detach
        as desk join "$(as hub invite)" --name desk --detach
        as hub run --pool --function /maths:square ::: 4'
    same "$output" 4 9 16
}

@test "an outside CMake project and a pkg-config one build against the library, and run" {
    cp "$root/examples/queens.c" .
    # The install page's own CMakeLists.txt.
    awk '/^```/ { shown = /cmake$/; next } shown' "$root/docs/guides/install.md" >CMakeLists.txt
    cmake -B build -DCMAKE_PREFIX_PATH="$PACKAGES/prefix"
    cmake --build build
    same "$(bounded build/queens 6)" 'solutions 4'

    # As on a machine with no other package's development files.
    PKG_CONFIG_LIBDIR=$(dirname "$(find "$MUSTER_BUILD" -name muster.pc)")
    export PKG_CONFIG_LIBDIR
    read -ra flags < <(pkg-config --cflags --libs muster)
    cc queens.c "${flags[@]}" -o shared
    same "$(LD_LIBRARY_PATH=$(pkg-config --variable=libdir muster) bounded ./shared 6)" 'solutions 4'
    read -ra flags < <(pkg-config --static --cflags --libs muster)
    cc queens.c "${flags[@]/#-lmuster/-l:libmuster.a}" -o static
    same "$(bounded ./static 6)" 'solutions 4'
}

# manual PAGE: its text, with a line for each paragraph. groff must have nothing to say.
manual() {
    zcat "$MUSTER_BUILD/share/man/man${1#*.}/$1.gz" | groff -man -ww -Tascii -P-cbou -rLL=5000n 2>warnings
    same "$(<warnings)" '' >&2
}

@test "the manual pages name every command, and every name that the library exports" {
    manual muster.1 >page
    for name in $(muster --help | awk '/^  [a-z]/ { print $1 }'); do
        grep -qE "(^ +|muster |, |\|)$name\b" page || echo "$name"
    done >missing
    manual libmuster.3 >page
    nm -Dj --defined-only "$(find "$MUSTER_BUILD" -name libmuster.so)" >names
    grep -qx muster_spawn names
    while read -r name; do grep -qw "$name" page || echo "$name"; done <names >>missing
    same "$(<missing)" ''
}

# offered WORD...: what Tab offers for the last word.
offered() {
    # shellcheck disable=SC2034
    local COMP_WORDS=(muster "$@") COMP_CWORD=$# COMPREPLY
    _muster muster "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
}

load_completion() {
    # shellcheck source=/dev/null
    source "$MUSTER_BUILD/share/bash-completion/completions/muster"
    mentions "$(complete -p muster)" '-o default -F _muster '
}

@test "Tab completes commands, simulations, options and their choices, and otherwise file names" {
    load_completion
    same "$(offered subm)" submit
    same "$(offered autos)" autostart
    same "$(offered sim cha)" chaos
    same "$(offered sim chaos --s)" --seeds
    same "$(offered join --when)" --when-idle
    same "$(offered submit --resume-f)" '--resume-failed --resume-from'
    same "$(offered invite --role '')" 'admin coordinator user worker'
    same "$(offered owner '')" 'pause resume'
    same "$(offered service '')" 'find grid offer'
    same "$(offered run gzip ::: '')" ''
}

@test "no help has an option that argp has pushed out of its column" {
    load_completion
    for command in $(offered ''); do
        [[ $command == -* ]] || muster "$command" --help
    done >helps
    mentions "$(<helps)" '^ {6}--role=worker'
    same "$(grep -E '^ {30,}--' helps)" ''
}

@test "every option that Tab offers is one that its command takes" {
    load_completion
    for command in $(offered '') $(offered sim '' | sed 's/[^ ]*/sim:&/g'); do
        [[ $command != -* && $command != sim ]] || continue
        IFS=: read -ra path <<<"$command"
        for option in $(offered "${path[@]}" -); do
            # The first --help may be taken for a value. Either way nothing is carried out.
            echo "$command $option: $(muster "${path[@]}" "$option" --help --help 2>&1 >/dev/null </dev/null)"
        done
    done >answers
    has_lines 200 answers
    same "$(grep -E 'does not take|unknown option|not supported|ambiguous' answers)" ''
}
