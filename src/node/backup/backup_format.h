/* The file that `muster backup` writes and `muster restore` reads. It is made and read in one pass,
 * so it can go through a pipe:
 *
 *     muster backup 1      the first line, with the format
 *     SIZE NAME            a line for each file of pool/, followed by that many bytes
 *     end HASH             the SHA-256 of everything before this line, in hexadecimal */
#pragma once

#define BACKUP_MAGIC "muster backup "
#define BACKUP_END "end "
#define BACKUP_LEDGER "ledger.db"
#define BACKUP_VOTER_LOG "vows.db"
#define BACKUP_AUTHORITY "gate/authority"
#define BACKUP_BLOBS "store/blobs/" /* each is named by its hash */

enum { BACKUP_FORMAT = 1 };

/* What a backup holds besides the blobs, in its order. Only the first two must be there. */
static const char *const BACKUP_FILES[] = {
    BACKUP_AUTHORITY, BACKUP_LEDGER, BACKUP_VOTER_LOG, "gate/roster", "options", "log", "log.old"};
enum { BACKUP_REQUIRED_FILES = 2 };
