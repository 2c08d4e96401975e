#include "core/effect.h"

#include "wire/proto.h"

#include <assert.h>
#include <string.h>

static const void *copy_message(struct effects *effects, const void *message)
{
    return message ? proto_copy_into(&effects->arena, message) : NULL;
}

static const char *copy_text(struct effects *effects, const char *text)
{
    return text ? arena_copy(&effects->arena, text, strlen(text) + 1) : NULL;
}

static void copy_contents(struct effects *effects, struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_SEND:
        effect->send.message = copy_message(effects, effect->send.message);
        break;
    case EFFECT_DIAL:
        effect->dial.address = copy_text(effects, effect->dial.address);
        break;
    case EFFECT_PULL:
        effect->pull.address = copy_text(effects, effect->pull.address);
        break;
    case EFFECT_TELL:
        effect->told = copy_message(effects, effect->told);
        break;
    case EFFECT_WRITE:
        effect->write.change = copy_message(effects, effect->write.change);
        break;
    case EFFECT_VOTER_RECORD:
        effect->voter_record = copy_message(effects, effect->voter_record);
        break;
    case EFFECT_PREPARE:
        effect->prepare.spec = copy_message(effects, effect->prepare.spec);
        break;
    case EFFECT_DISCARD:
    case EFFECT_KEEP:
    case EFFECT_RELEASE:
    case EFFECT_PIN:
    case EFFECT_UNPIN:
        effect->result = copy_message(effects, effect->result);
        break;
    case EFFECT_COMPARE:
        effect->compare.spec = copy_message(effects, effect->compare.spec);
        effect->compare.name = copy_text(effects, effect->compare.name);
        for (size_t i = 0; i < COUNT_OF(effect->compare.pair); i++)
            effect->compare.pair[i] = copy_message(effects, effect->compare.pair[i]);
        break;
    case EFFECT_CUT:
        effect->cut.spec = copy_message(effects, effect->cut.spec);
        break;
    case EFFECT_ASK:
        effect->ask.command = copy_text(effects, effect->ask.command);
        break;
    case EFFECT_LEAVE:
    case EFFECT_WARN:
    case EFFECT_NOTE:
        effect->text = copy_text(effects, effect->text);
        break;
    case EFFECT_ROUTE_UP:
    case EFFECT_ROUTE_DOWN:
    case EFFECT_SURVEYED:
    case EFFECT_START:
    case EFFECT_KILL:
    case EFFECT_WITHDRAW:
    case EFFECT_SIGNAL:
    case EFFECT_CONTINUE_QUEUE:
    case EFFECT_PAUSE:
    case EFFECT_RESUME:
    case EFFECT_FORGET:
    case EFFECT_UNASK:
    case EFFECT_PROBE:
    case EFFECT_DROP_PINS:
    case EFFECT_SWEEP:
    case EFFECT_CUT_END:
    case EFFECT_WAKE:
        break;
    }
}

void effects_add(struct effects *effects, const struct effect *effect)
{
    struct effect copy = *effect;
    copy_contents(effects, &copy);
    effects_add_borrowed(effects, &copy);
}

void effects_add_borrowed(struct effects *effects, const struct effect *effect)
{
    deque_push_back(&effects->waiting, arena_copy(&effects->arena, effect, sizeof *effect));
}

void effects_adopt(struct effects *effects, void *message)
{
    deque_push_back(&effects->adopted, message);
}

void effects_perform(struct effects *effects, effect_handler *handler, void *context)
{
    if (effects->performing)
        return;
    effects->performing = true;
    for (const struct effect *effect; (effect = deque_pop_front(&effects->waiting));)
        handler(context, effect);
    while (effects->adopted.count)
        proto_free(deque_pop_front(&effects->adopted));
    arena_clear(&effects->arena);
    effects->performing = false;
}

void effects_free(struct effects *effects)
{
    assert(!effects->performing);
    deque_free(&effects->waiting, NULL);
    deque_free(&effects->adopted, proto_free);
    arena_free(&effects->arena);
}
