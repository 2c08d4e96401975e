#include "node/replica/named_files.h"

#include "replica/commit.h"

#include <string.h>
#include <sys/param.h>

#define HASHES "SELECT hash FROM blob UNION ALL SELECT hash FROM handoff"

enum { BYTES_FOR_A_FILE = 8, MIN_BYTES = 4096, MAX_BYTES = 4 << 20 };

/* The same on machines of either byte order. */
static size_t bit_of(const struct named_files *named, const uint8_t *hash)
{
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | hash[i];
    return number % (8 * named->bits.size);
}

void named_files_read(struct named_files *named, const char *ledger_path)
{
    struct sql ledger;
    sql_open(&ledger, ledger_path, SQLITE_OPEN_READONLY);
    sql_script(&ledger, "BEGIN");
    const uint64_t index = commit_last_applied(&ledger);
    const uint64_t count = sql_number(&ledger, "SELECT count(*) FROM (" HASHES ")", NULL);
    const size_t bytes = MIN(MIN_BYTES + count * BYTES_FOR_A_FILE, MAX_BYTES);
    uint8_t *bits = memset(buffer_reserve(&named->bits, bytes), 0, bytes);
    buffer_resize(&named->bits, bytes);
    sqlite3_stmt *rows = sql_query(&ledger, HASHES, NULL);
    for (size_t size; sql_row(&ledger, rows);) {
        const char *hash = sql_column_bytes(rows, 0, &size);
        if (size != STORE_HASH_BYTES)
            continue;
        const size_t bit = bit_of(named, (const uint8_t *)hash);
        bits[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
    named->index = ledger.failed ? 0 : index;
    sql_close(&ledger);
}

bool named_files_has(const struct named_files *named, const uint8_t hash[STORE_HASH_BYTES])
{
    const size_t bit = bit_of(named, hash);
    return (uint8_t)named->bits.data[bit / 8] >> bit % 8 & 1;
}
