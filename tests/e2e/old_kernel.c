/* Runs a program with the system calls that came after Linux 4.18 refused:
 * old_kernel HOW PROGRAM [ARGUMENT]...
 *   kernel          with ENOSYS, and clone() rejects CLONE_PIDFD
 *   old-container   with EPERM, as a filter does that has never heard of them
 *   container       likewise, but for the two without which glibc 2.34 cannot go on */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Calls are numbered alike on all architectures from pidfd_send_signal(), of Linux 5.1, on. */
enum { FIRST_NEW_CALL = 424, CLONE3 = 435, FACCESSAT2 = 439, PIDFD_FLAG = 0x1000 };

int main(int argc, char **argv)
{
    const char *how = argc > 2 ? argv[1] : "";
    const bool kernel = strcmp(how, "kernel") == 0,
               old_container = strcmp(how, "old-container") == 0;
    if (!kernel && !old_container && strcmp(how, "container") != 0) {
        fputs("usage: old_kernel kernel|container|old-container PROGRAM [ARGUMENT]...\n", stderr);
        return 127;
    }
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CLONE3, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FACCESSAT2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (old_container ? EPERM : ENOSYS)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_NEW_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (kernel ? ENOSYS : EPERM)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PIDFD_FLAG, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        execvp(argv[2], argv + 2);
    perror("old_kernel");
    return 127;
}
