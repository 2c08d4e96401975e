#!/usr/bin/env bats
# The library's messages under mpirun.

load helper
load messages
load slurm

setup_file() {
    require mpirun
    start_namespace
    # Open MPI leaks, from modules that it has unloaded by the time of the report.
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0
}

@test "every scene plays between ranks" {
    plays bounded isolated mpirun -n 3 messenger </dev/null
}
