#include "node/coordinator/usage_list.h"

#include "core/inspect.h"
#include "host/clock.h"
#include "ledger/usage_table.h"
#include "wire/proto.h"

#include <sys/param.h>

enum { PAGE_OWNERS = 32 }; /* each may have thousands of rows, and the loop waits meanwhile */

void usage_list_add_page(const struct node *node, struct sql *sql, const Wire__Request *request,
                         Wire__Response *page)
{
    const uint64_t now_s = clock_unix_us() / 1000000;
    const uint64_t since_s = request->within_s ? now_s - MIN(request->within_s, now_s) : 0;
    page->usages = alloc_zeroed(PAGE_OWNERS, sizeof(Wire__Usage *));
    Wire__Usage usage;
    for (page->cursor = request->cursor;
         page->n_usages < PAGE_OWNERS &&
         inspect_share(node_core(node), page->cursor, clock_steady_ms(), &usage);
         page->cursor++) {
        usage_table_sum(sql, since_s, &usage);
        if (usage.owner[0])
            page->usages[page->n_usages++] = proto_copy(&usage);
    }
    page->more = page->n_usages == PAGE_OWNERS;
}
