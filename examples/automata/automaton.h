/* A ring of cells, each 0 or 1, and each set by a rule from the seven cells around it. A rule
 * classifies a ring's density if it leaves every cell in the state that most began in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RADIUS = 3, RULE_BITS = 128, RULE_DIGITS = 32, MAX_CELLS = 999, EXAM_RINGS = 1000 };

/* The next state for each neighbourhood, whose leftmost cell is its highest bit. As text it is
 * hexadecimal, with the bit of 0000000 first. */
struct rule {
    uint8_t next[RULE_BITS];
};

/* SplitMix64, so that every machine draws the same numbers. */
static inline unsigned draw_below(uint64_t *seed, unsigned bound)
{
    uint64_t bits = *seed += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (unsigned)(((bits ^ bits >> 31) >> 32) * bound >> 32);
}

static inline bool rule_parse(struct rule *rule, const char *text)
{
    if (strlen(text) != RULE_DIGITS || strspn(text, "0123456789abcdefABCDEF") != RULE_DIGITS)
        return false;
    for (unsigned i = 0; i < RULE_BITS; i++)
        rule->next[i] = strtoul((char[]){text[i / 4], '\0'}, NULL, 16) >> (3 - i % 4) & 1;
    return true;
}

static inline void rule_print(const struct rule *rule, FILE *stream)
{
    for (const uint8_t *bit = rule->next; bit < rule->next + RULE_BITS; bit += 4)
        fprintf(stream, "%x", bit[0] << 3 | bit[1] << 2 | bit[2] << 1 | bit[3]);
}

/* 0 unless it is a whole number up to most. */
static inline unsigned count_parse(const char *text, unsigned most)
{
    char *end;
    const unsigned long count = strtoul(text, &end, 10);
    return *end || count > most ? 0 : (unsigned)count;
}

/* 0 unless a ring of that many has a majority and room for a neighbourhood. */
static inline unsigned cells_parse(const char *text)
{
    const unsigned cells = count_parse(text, MAX_CELLS);
    return cells % 2 && cells > 2 * RADIUS ? cells : 0;
}

/* Each cell is 1 with that chance in a thousand. */
static inline void ring_draw(uint8_t *ring, unsigned cells, unsigned chance, uint64_t *seed)
{
    for (unsigned i = 0; i < cells; i++)
        ring[i] = draw_below(seed, 1000) < chance;
}

/* The ring must come to rest within two steps for each cell. */
static inline bool rule_classifies(const struct rule *rule, const uint8_t *start, unsigned cells)
{
    uint8_t ring[MAX_CELLS + RADIUS];
    memcpy(ring, start, cells);
    unsigned ones = 0;
    for (unsigned i = 0; i < cells; i++)
        ones += start[i];
    const bool majority = 2 * ones > cells;
    unsigned changed = 1;
    for (unsigned step = 0; changed && step < 2 * cells; step++) {
        memcpy(ring + cells, ring, RADIUS);
        unsigned window = 0;
        for (unsigned i = cells - RADIUS; i < cells + RADIUS; i++)
            window = window << 1 | ring[i];
        changed = 0;
        for (unsigned i = 0; i < cells; i++) {
            window = (window << 1 | ring[i + RADIUS]) % RULE_BITS;
            changed |= ring[i] ^ rule->next[window];
            ring[i] = rule->next[window];
        }
    }
    return !changed && !memchr(ring, !majority, cells);
}

/* How many of EXAM_RINGS it classifies. Their cells are fair coins, which is the hard case: a rule
 * that ignores its input gets half. */
static inline unsigned rule_examine(const struct rule *rule, unsigned cells, uint64_t seed)
{
    unsigned right = 0;
    for (unsigned i = 0; i < EXAM_RINGS; i++) {
        uint8_t ring[MAX_CELLS];
        ring_draw(ring, cells, 500, &seed);
        right += rule_classifies(rule, ring, cells);
    }
    return right;
}

enum { ISLAND_EXAM_SEED = 0, FINAL_EXAM_SEED = 1 };
