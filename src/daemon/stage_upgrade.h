/* Ledger format 1 kept the way a stage cuts its input as words of a command line. `muster serve`
 * calls this when it opens its ledger, to rewrite such stages once, so that nothing else reads the
 * words. A local job needs no such step, since resuming it writes its stages anew from its file. */
#pragma once

#include "ledger/ledger.h"

/* It writes nothing unless there is such a stage, and converts all of them or none. */
bool stage_upgrade(struct ledger *ledger, struct error *error);
