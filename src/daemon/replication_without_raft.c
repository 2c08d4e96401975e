/* Takes the place of replication.c in a build without libraft, whose pools have one coordinator. */
#include "daemon/replication.h"

static bool refuse(struct error *error)
{
    return fail(error, "several coordinators need libraft 0.15 or later, and this muster was built "
                       "without it");
}

bool replication_prepare(struct replication *replication, const char *token, const char *name,
                         const char *listen, const char *advertise, struct error *error)
{
    (void)replication, (void)token, (void)name, (void)listen, (void)advertise;
    return refuse(error);
}

bool replication_stand_by(struct replication *replication, struct error *error)
{
    (void)replication;
    return refuse(error);
}

bool replication_expect_coordinator(struct replication *replication, struct error *error)
{
    (void)replication;
    return refuse(error);
}

bool replication_check_revocation(const struct replication *replication, const char *name,
                                  struct error *error)
{
    (void)replication, (void)name, (void)error;
    return true;
}

void replication_attach(struct replication *replication, struct gateway *gateway)
{
    (void)replication, (void)gateway;
}

void replication_list(const struct replication *replication, Wire__Response *page)
{
    (void)replication, (void)page;
}

void replication_confirm_lead(struct replication *replication)
{
    (void)replication;
}

void replication_committed(struct replication *replication)
{
    (void)replication;
}

void replication_begin_stop(struct replication *replication)
{
    (void)replication;
}

void replication_stop(struct replication *replication)
{
    (void)replication;
}
