/* Takes over the whole terminal for `muster top`, draws rows on it, and reads keys. A signal
 * that ends or stops the program restores the terminal first, however stuck the program is. */
#pragma once

#include "base/words.h"

#include <stdint.h>

enum terminal_key {
    TERMINAL_NOTHING = 256, /* the time is up, or the screen must be drawn again */
    TERMINAL_GONE,
    TERMINAL_UP,
    TERMINAL_DOWN,
    TERMINAL_PAGE_UP,
    TERMINAL_PAGE_DOWN,
    TERMINAL_ESCAPE,
    TERMINAL_OTHER,
};

void terminal_open(void);
void terminal_restore(void);
void terminal_measure(size_t *rows, size_t *columns);
void terminal_show(const struct words *rows);
/* A byte, or one of the keys above. */
int terminal_read_key(uint64_t timeout_ms);
/* The rows that a key moves down by, or up by if negative; 0 for any other key. */
long terminal_steps(int key);
