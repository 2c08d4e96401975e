#!/usr/bin/env bats
# The architecture checks can fail.

bats_require_minimum_version 1.5.0

setup() {
    scripts=$BATS_TEST_DIRNAME/../../scripts
    cd "$BATS_TEST_TMPDIR" || return
}

# library NAME SOURCE
library() {
    cc -fPIE -x c -c -o "$1.o" - <<<"$2"
    ar rc "lib$1.a" "$1.o"
}

check_core() {
    library base $'#include <unistd.h>\nint file_flush(void) { return fsync(1); }'
    library wire 'int wire_version(void) { return 1; }'
    library protocol 'int protocol_version(void) { return 1; }'
    library core "$1"
    "$scripts/check-core" .
}

@test "a core may use pure functions, wire and constant tables" {
    check_core '#include <string.h>
        int wire_version(void);
        static const char *const names[] = {"a", "bc"};
        size_t f(void) { return strlen(names[wire_version()]); }'
}

@test "a core may not read the clock" {
    run -1 check_core $'#include <time.h>\ntime_t f(void) { return time(0); }'
    [[ $output == *"reaches time"* ]]
}

@test "a core may not reach a system call through base" {
    run -1 check_core 'int file_flush(void); int f(void) { return file_flush(); }'
    [[ $output == *"reaches fsync"* ]]
}

@test "a core may not have writable globals" {
    run -1 check_core 'int set = 1; _Thread_local int own; int f(void) { static int n; return n++; }'
    [[ $output == *"global, set"* && $output == *"global, own"* && $output == *"global, n"* ]]
}

@test "includes may point down, and neither sideways nor up" {
    mkdir -p src/{base,core,host,node}
    printf '#include %s\n' '"base/a.h"' '"core/b.h"' '<sys/types.h>' >src/core/good.c
    "$scripts/check-layers" src
    for header in '"host/a.h"' '<node/a.h>' '"../node/a.h"'; do
        echo "#include $header" >src/core/bad.c
        run -1 "$scripts/check-layers" src
        [[ $output == core/bad.c:1:* ]]
    done
}

@test "what is Linux's may stand only in host" {
    mkdir -p src/host/kernel src/store
    echo '#include "host/kernel/a.h"' >src/store/good.c
    for line in '#include <sys/epoll.h>' '#include <linux/fs.h>' 'open("/proc/self/exe", 0);' \
        'f("A=/proc/1");' 'syncfs(fd);' 'open(path, O_PATH);'; do
        echo "$line" >src/host/kernel/a.c
        "$scripts/check-layers" src
        mv src/host/kernel/a.c src/store/bad.c
        run -1 "$scripts/check-layers" src
        [[ $output == "store/bad.c:1: "*" is Linux's"* ]]
        rm src/store/bad.c
    done
}
