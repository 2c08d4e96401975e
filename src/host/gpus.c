#include "host/gpus.h"

#include "base/buffer.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* In the order in which they decide. HIP reads CUDA's list only if its own is empty. AMD's driver
 * applies ROCR's list first, and the lists before it here then count within that one. */
enum list { HIP, CUDA, OPENCL, ROCR, LEVEL_ZERO, LISTS };

static const char *const variables_of[LISTS] = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                                "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES",
                                                "ZE_AFFINITY_MASK"};

/* Only for CUDA and ROCR does an empty list hide every device. */
static bool is_set(enum list list)
{
    const char *text = getenv(variables_of[list]);
    return text && (*text || list == CUDA || list == ROCR);
}

static enum list deciding_list(void)
{
    enum list list = HIP;
    while (list < LISTS && !is_set(list))
        list++;
    return list;
}

static void read_list(enum list list, struct words *names)
{
    /* The runtimes ignore a negative index and all that follow it. */
    for (const char *text = getenv(variables_of[list]); text && *text && *text != '-';) {
        const size_t length = strcspn(text, ", ");
        if (length)
            words_adopt(names, alloc_bytes(text, length));
        text += length + (text[length] != '\0');
    }
}

/* Drops the names that the list lacks, and returns true, if it has any of them. Otherwise it is
 * taken to be about other devices. */
static bool narrow(struct words *names, enum list list)
{
    struct words listed = {0}, common = {0};
    if (list != ROCR)
        read_list(list, &listed);
    for (size_t i = 0; i < names->count; i++)
        if (words_contain(&listed, names->items[i]))
            words_add(&common, names->items[i]);
    words_free(&listed);
    if (!common.count)
        return false;
    words_free(names);
    *names = common;
    return true;
}

const char *gpus_variable(void)
{
    const enum list list = deciding_list();
    return list < LISTS ? variables_of[list] : NULL;
}

void gpus_list(struct words *names)
{
    const enum list deciding = deciding_list();
    glob_t devices;
    if (deciding < LISTS) {
        read_list(deciding, names);
        for (enum list list = deciding + 1; list < LISTS; list++)
            narrow(names, list);
    } else if (glob("/dev/nvidia[0-9]*", 0, NULL, &devices) == 0) {
        for (size_t i = 0; i < devices.gl_pathc; i++)
            words_adopt(names, alloc_format("%zu", i));
        globfree(&devices);
    }
}

static void assign(enum list list, const struct words *names, bool by_place,
                   struct words *variables)
{
    struct buffer text = {0};
    buffer_add_text(&text, variables_of[list]);
    for (size_t i = 0; i < names->count; i++) {
        buffer_add_byte(&text, i ? ',' : '=');
        if (by_place)
            buffer_format(&text, "%zu", i);
        else
            buffer_add_text(&text, names->items[i]);
    }
    words_adopt(variables, buffer_take(&text));
}

void gpus_confine(const struct words *names, uint64_t chosen, struct words *variables)
{
    struct words own = {0};
    for (size_t i = 0; chosen && i < names->count; i++, chosen >>= 1)
        if (chosen & 1)
            words_add(&own, names->items[i]);
    if (!own.count)
        return;
    const enum list deciding = deciding_list();
    for (enum list list = HIP; list < LISTS; list++) {
        if (list == CUDA && !is_set(CUDA))
            assign(list, &own, deciding == ROCR, variables);
        else if (list == deciding || narrow(&own, list))
            assign(list, &own, false, variables);
    }
    words_free(&own);
}
