#include "ledger/voter_table.h"

#include "wire/proto.h"

void voter_table_put(struct sql *sql, const Wire__VoterRecord *record)
{
    struct buffer bytes = {0};
    proto_pack(record, &bytes);
    if (record->body_case == WIRE__VOTER_RECORD__BODY__NOT_SET)
        sql_run(sql, "DELETE FROM vows WHERE key = ?", SQL_WITH(SQL_TEXT(record->key)));
    else
        sql_run(sql, "REPLACE INTO vows VALUES (?, ?)",
                SQL_WITH(SQL_TEXT(record->key), SQL_BLOB(bytes.data, bytes.size)));
    buffer_free(&bytes);
}
