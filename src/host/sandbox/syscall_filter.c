#include "host/sandbox/syscall_filter.h"

#include "base/file.h"

#include <elf.h>
#include <errno.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer calls have one number on all architectures, and older headers lack them. */
enum { IO_URING_SETUP = 425, OPENAT2 = 437, FCHMODAT2 = 452, X32_CALLS = 0x40000000 };

/* This program's own ELF header, which the linker names. */
extern const ElfW(Ehdr) own_elf_header __asm__("__ehdr_start");

static const uint32_t absent_calls[] = {SYS_add_key, SYS_keyctl, SYS_request_key, IO_URING_SETUP,
                                        OPENAT2};

/* Those that give a file its mode, and which argument that is. */
static const uint32_t mode_calls[][2] = {
    {SYS_fchmod, 1}, {SYS_fchmodat, 2}, {FCHMODAT2, 2}, {SYS_openat, 3}, {SYS_mknodat, 2},
#ifdef SYS_open
    {SYS_chmod, 1},  {SYS_open, 2},     {SYS_creat, 1}, {SYS_mknod, 1},
#endif
};

#define ADD(program, ...)                                                                          \
    buffer_add(program, (struct sock_filter[]){__VA_ARGS__},                                       \
               sizeof((struct sock_filter[]){__VA_ARGS__}))
#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define UNLESS(test, value, skipped) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, skipped)
#define REFUSE(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static bool is_little_endian(void)
{
    return own_elf_header.e_ident[EI_DATA] == ELFDATA2LSB;
}

static void refuse_if(struct buffer *program, uint32_t call, uint32_t argument, uint16_t test,
                      uint32_t value)
{
    const uint32_t low_half =
        (uint32_t)(offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t) +
                   (is_little_endian() ? 0 : 4));
    ADD(program, UNLESS(BPF_JEQ, call, 4), LOAD(low_half), UNLESS(test, value, 1), REFUSE(EPERM),
        ALLOW);
}

int syscall_filter_open(void)
{
    const uint32_t architecture = own_elf_header.e_machine |
                                  (sizeof(void *) == sizeof(uint64_t) ? __AUDIT_ARCH_64BIT : 0) |
                                  (is_little_endian() ? __AUDIT_ARCH_LE : 0);
    struct buffer program = {0};
    ADD(&program, LOAD(offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 1, 0), REFUSE(ENOSYS),
        LOAD(offsetof(struct seccomp_data, nr)), UNLESS(BPF_JGE, X32_CALLS, 1), REFUSE(ENOSYS));
    for (size_t i = 0; i < COUNT_OF(absent_calls); i++)
        ADD(&program, UNLESS(BPF_JEQ, absent_calls[i], 1), REFUSE(ENOSYS));
    for (size_t i = 0; i < COUNT_OF(mode_calls); i++)
        refuse_if(&program, mode_calls[i][0], mode_calls[i][1], BPF_JSET, S_ISUID);
    refuse_if(&program, SYS_socket, 0, BPF_JEQ, AF_VSOCK);
    ADD(&program, ALLOW);
    int fd = memfd_create("filter", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, program.data, program.size, 0) != (ssize_t)program.size)
        file_close(&fd);
    buffer_free(&program);
    return fd;
}
