#include "wire/overrides.h"

void overrides_apply(const Wire__Overrides *overrides, Wire__Job *spec)
{
    const uint32_t changed = overrides ? overrides->changed : 0;
    if (changed & WIRE__OVERRIDES__BIT__PRIORITY)
        spec->priority = overrides->priority;
    if (changed & WIRE__OVERRIDES__BIT__MAX_RUNNING)
        spec->max_running = overrides->max_running;
    if (changed & WIRE__OVERRIDES__BIT__TRIES)
        spec->tries = overrides->tries;
    if (changed & WIRE__OVERRIDES__BIT__TIMEOUT) {
        spec->timeout_ms = overrides->timeout_ms;
        spec->timeout_percent = overrides->timeout_percent;
    }
}

Wire__Overrides overrides_of(const Wire__Job *spec, uint32_t changed)
{
    return (Wire__Overrides){PROTOBUF_C_MESSAGE_INIT(&wire__overrides__descriptor),
                             .changed = changed,
                             .priority = spec->priority,
                             .max_running = spec->max_running,
                             .tries = spec->tries,
                             .timeout_ms = spec->timeout_ms,
                             .timeout_percent = spec->timeout_percent};
}
