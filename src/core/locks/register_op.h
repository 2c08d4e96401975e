/* Reads or writes a replicated value for one quorum operation. It first finds the latest copy in
 * a read quorum. A write then stores a later one in a write quorum. A read stores what it found,
 * unless that is known to be done, because a later read could otherwise miss it. */
#pragma once

struct quorum_op;

void register_op_ask(struct quorum_op *quorum_op);
/* It may end the operation. */
void register_op_conclude(struct quorum_op *quorum_op);
