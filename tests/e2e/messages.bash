# shellcheck shell=bash
# For tests of the library's messages. tests/e2e/messenger.c has the scenes.

PATH=$MUSTER_BUILD/tests:$PATH

scenes=(regions deadline posts background threads service moving collectives)

# plays COMMAND...: every scene that any group can play.
plays() {
    same "$("$@" --check "$PWD" "${scenes[@]}")" "${scenes[@]}"
}

# What muster-example-jacobi prints for a size of 12, however it runs.
jacobi_12() {
    bounded muster-example-jacobi sync 12 --members 1
}
