/* The seccomp filter of a sandbox, for what namespaces do not separate:
 *
 * - The kernel's keyrings, which may hold the account's Kerberos tickets.
 * - The set-user-ID bit. A task's files belong to the worker's account, so such a
 *   program in a shared directory would give that account to whoever ran it from outside.
 * - Sockets to the hypervisor of a virtual machine.
 *
 * Calls whose arguments a filter cannot read, and those of other architectures, fail with ENOSYS.
 */
#pragma once

/* A file with the filter, as bubblewrap reads it; or -1 with errno set. */
int syscall_filter_open(void);
