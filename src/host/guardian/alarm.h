/* Puts a time limit on a system call that has none, such as waitid(), by interrupting it. A
 * task's thread uses one to wait for a quick exit. An alarm belongs to the thread that opened
 * it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* A zeroed one is closed. */
struct alarm {
    timer_t timer;
    bool open;
};

/* Takes the signal SIGRTMIN for the whole process. False if there is no timer to spare. */
bool alarm_open(struct alarm *alarm);
/* From now on the thread's blocking calls fail with EINTR at this interval; 0 ends that. It repeats
 * so that a call which begins late is still interrupted. */
void alarm_set(const struct alarm *alarm, uint32_t interval_ms);
void alarm_close(struct alarm *alarm);
