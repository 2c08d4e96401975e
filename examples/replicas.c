/* A ledger of sums, kept by three replicas. Member 0 sends each deposit to all of them, and checks
 * the voted balances against its own. One replica that lies or dies makes no difference. */
#include <muster/message.h>

#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { DEPOSITS = 100, AT_ONCE = 10, FAULTY_FROM = 30, TIMEOUT_MS = 30000 };

struct account {
    uint64_t balance;
    uint64_t deposits;
    const char *fault;
    uint32_t member;
};

static int deposit(void *context, const void *amount, size_t size, void *balance, size_t *room)
{
    struct account *account = context;
    if (size != sizeof(uint64_t) || *room < sizeof(uint64_t))
        return 1;
    *room = sizeof(uint64_t);
    account->balance += *(const uint64_t *)amount;
    const bool faulty = ++account->deposits >= FAULTY_FROM;
    if (faulty && strcmp(account->fault, "dead") == 0)
        raise(SIGKILL);
    const bool lies = faulty && strcmp(account->fault, "wrong") == 0;
    *(uint64_t *)balance = account->balance + (lies ? account->member : 0);
    return 0;
}

static int keep_account(muster_group *group, const char *fault)
{
    struct account account = {.fault = fault, .member = muster_member(group)};
    muster_port *port = muster_port_open(group, "account");
    while (port && muster_alive(group, 0))
        muster_serve(port, deposit, &account, 100);
    return !port;
}

static int make_deposits(muster_group *group)
{
    const size_t count = muster_members(group) - 1;
    struct muster_address replicas[MUSTER_MAX_REPLICAS];
    if (muster_find(group, "account", replicas, count, TIMEOUT_MS))
        return 1;
    uint64_t amounts[AT_ONCE], balances[AT_ONCE];
    struct muster_region parameters[AT_ONCE][2];
    muster_request *requests[AT_ONCE];
    for (uint64_t made = 0; made < DEPOSITS; made += AT_ONCE) {
        for (size_t i = 0; i < AT_ONCE; i++) {
            amounts[i] = made + i + 1;
            parameters[i][0] = (struct muster_region){&amounts[i], sizeof *amounts, MUSTER_READ, 0};
            parameters[i][1] =
                (struct muster_region){&balances[i], sizeof *balances, MUSTER_WRITE, 0};
            balances[i] = 0;
            requests[i] = muster_ask(group, replicas, count, parameters[i], 2, TIMEOUT_MS);
        }
        for (size_t left = AT_ONCE; left > 0; left--) {
            const int i = muster_wait_any(requests, AT_ONCE, TIMEOUT_MS);
            if (i < 0 || muster_collect(requests[i]))
                return 1;
            requests[i] = NULL;
            if (balances[i] != amounts[i] * (amounts[i] + 1) / 2) {
                printf("a wrong balance was accepted: %" PRIu64 "\n", balances[i]);
                return 3;
            }
        }
    }
    printf("balance %" PRIu64 "\n", balances[AT_ONCE - 1]);
    return 0;
}

int main(int argc, char **argv)
{
    muster_group *group = muster_group_open(&argc, argv, 4);
    if (!group) {
        fprintf(stderr, "%s\n", muster_error());
        return 1;
    }
    const uint32_t self = muster_member(group), replicas = muster_members(group) - 1;
    bool sound = replicas >= 1 && replicas <= MUSTER_MAX_REPLICAS && argc - 1 <= (int)replicas;
    for (int i = 1; i < argc; i++)
        sound &= !strcmp(argv[i], "right") || !strcmp(argv[i], "wrong") || !strcmp(argv[i], "dead");
    const bool helps = argc == 2 && strcmp(argv[1], "--help") == 0;
    int status = helps || self ? 0 : 2;
    if (sound)
        status = self ? keep_account(group, (int)self < argc ? argv[self] : "right")
                      : make_deposits(group);
    else if (self == 0)
        fprintf(
            helps ? stdout : stderr,
            "Usage: %s [right|wrong|dead]... [OPTION]..., a word for each of up to %d replicas\n"
            "%sExample: %s right dead\n",
            *argv, MUSTER_MAX_REPLICAS, muster_group_usage(), *argv);
    if (status == 1)
        fprintf(stderr, "%s\n", muster_error());
    muster_group_close(group);
    return status;
}
