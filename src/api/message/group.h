/* Defines the group and the port that muster/message.h hides from programs, and the checks that
 * the library's calls share. Only this folder includes it. */
#pragma once

#include "api/api.h"
#include "api/message/member_threads.h"

#include <muster/message.h>

struct muster_group {
    struct member_threads member_threads;
    uint32_t attempt;
    bool check;
    bool out_of_step;    /* a collective has timed out */
    struct map ports;    /* by their addresses in memory, as are */
    struct map requests; /* those that are not yet collected */
};

struct muster_port {
    muster_group *group;
    struct port *port;
};

/* Gives muster_error() its sentence unless the status is OK. member may be MESSAGING_ANYONE. */
enum muster_status group_report(enum messaging_status status, const char *doing, uint32_t member);
#define group_reject(...) (error_format(api_error(), __VA_ARGS__), MUSTER_INVALID)

/* Checks what a sender is given, and copies the regions. */
bool group_check_address(const muster_group *group, struct muster_address address);
bool group_copy_regions(const struct muster_region *regions, size_t count,
                        struct messaging_region *copies);

void request_free(void *pointer);
