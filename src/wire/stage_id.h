/* Each stage of a job is a job of its own to the coordinator and the ledger. Its id holds the
 * number by which users know the whole, and its index. So the first stage's id is that number, as
 * is the id of a job without stages, and a job takes one number however many stages it has. Ledgers
 * store these ids. */
#pragma once

#include <stdint.h>

enum { STAGE_ID_SHIFT = 40 };

static inline uint64_t stage_id_of(uint64_t number, uint64_t index)
{
    return number + (index << STAGE_ID_SHIFT);
}

static inline uint64_t stage_id_number(uint64_t id)
{
    return id & ((UINT64_C(1) << STAGE_ID_SHIFT) - 1);
}

static inline uint64_t stage_id_index(uint64_t id)
{
    return id >> STAGE_ID_SHIFT;
}
