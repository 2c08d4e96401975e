#include "api/search/interruption.h"

#include "base/alloc.h"

#include <stdatomic.h>

static const int numbers[] = {SIGINT, SIGTERM};
static atomic_int last_signal;

void interruption_note(int number)
{
    last_signal = number;
}

void interruption_watch(struct interruption *interruption)
{
    last_signal = 0;
    interruption->watching = true;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], NULL, &interruption->old[i]);
        /* A launcher may repeat TERM, and follows it with KILL. */
        const unsigned flags = SA_RESTART | (numbers[i] == SIGINT ? SA_RESETHAND : 0);
        if (interruption->old[i].sa_handler != SIG_IGN)
            sigaction(numbers[i],
                      &(struct sigaction){.sa_handler = interruption_note, .sa_flags = (int)flags},
                      NULL);
    }
}

bool interruption_has_come(void)
{
    return last_signal;
}

void interruption_end(struct interruption *interruption)
{
    for (size_t i = 0; interruption->watching && i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &interruption->old[i], NULL);
}
