/* Gathers every node's statistics at the root, by a convergecast: a node answers its parent once
 * for its whole subtree. Each waits for its children a little less than its parent waits for it,
 * so one that is frozen hides only those below it. */
#include "core/overlay/parts.h"

#include <stdlib.h>
#include <sys/param.h>

enum { ROOT_WAIT_MS = 400 };

static void add_place(struct overlay *overlay, uint64_t node, uint64_t bytes_sent)
{
    Wire__Place *place = alloc_zeroed(1, sizeof *place);
    wire__place__init(place);
    place->node = node;
    place->bytes_sent = bytes_sent;
    deque_push_back(&overlay->survey.places, place);
}

static void begin(struct overlay *overlay, uint64_t wave, uint32_t wait_ms)
{
    deque_free(&overlay->survey.places, free);
    overlay->survey = (struct survey){
        .wave = wave, .deadline_ms = overlay->outbox->now_ms + wait_ms, .running = true};
    Wire__Survey question = WIRE__SURVEY__INIT;
    question.wave = wave;
    question.wait_ms = wait_ms - wait_ms / 8;
    size_t cursor = 0;
    for (struct neighbour *each; (each = map_next(&overlay->neighbours, &cursor));) {
        each->owes_survey = each->below.count;
        overlay->survey.awaited += each->owes_survey;
        if (each->owes_survey)
            overlay_tell(overlay, each->id, OVERLAY_MESSAGE(SURVEY, survey, &question));
    }
}

void survey_start(struct overlay *overlay)
{
    if (!overlay->survey.running)
        begin(overlay, ++overlay->serial, ROOT_WAIT_MS);
}

void survey_excuse(struct overlay *overlay, struct neighbour *neighbour)
{
    overlay->survey.awaited -= neighbour->owes_survey;
    neighbour->owes_survey = false;
}

void survey_receive(struct overlay *overlay, struct neighbour *from, const Wire__Survey *survey,
                    uint64_t bytes_sent)
{
    if (survey->wait_ms && from->id == overlay->parent) {
        begin(overlay, survey->wave, MIN(survey->wait_ms, ROOT_WAIT_MS));
        add_place(overlay, overlay->outbox->node, bytes_sent);
    } else if (!survey->wait_ms && from->owes_survey && survey->wave == overlay->survey.wave) {
        survey_excuse(overlay, from);
        for (size_t i = 0; i < survey->n_places; i++) {
            struct route *route = map_get(&from->below, survey->places[i]->node);
            if (!route)
                continue;
            route->place.bytes_sent = survey->places[i]->bytes_sent;
            if (overlay->parent && overlay->survey.running)
                add_place(overlay, route->place.node, route->place.bytes_sent);
        }
    }
}

static void answer_parent(struct overlay *overlay)
{
    struct deque *places = &overlay->survey.places;
    Wire__Survey answer = WIRE__SURVEY__INIT;
    answer.wave = overlay->survey.wave;
    answer.places = alloc_zeroed(places->count, sizeof(Wire__Place *));
    for (; answer.n_places < places->count; answer.n_places++)
        answer.places[answer.n_places] = deque_at(places, answer.n_places);
    overlay_tell(overlay, overlay->parent, OVERLAY_MESSAGE(SURVEY, survey, &answer));
    free(answer.places);
    deque_free(places, free);
}

void survey_advance(struct overlay *overlay)
{
    struct survey *survey = &overlay->survey;
    if (!survey->running ||
        (survey->awaited && !outbox_is_due(overlay->outbox, survey->deadline_ms)))
        return;
    survey->running = false;
    if (overlay->parent)
        answer_parent(overlay);
    else
        outbox_emit(overlay->outbox, &(struct effect){.kind = EFFECT_SURVEYED});
}
