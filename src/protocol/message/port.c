/* The receiver's side: names, the letters that wait at a port, and the wishes that take them. */
#include "protocol/message/parts.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LETTERS = POST_MAX_PORTS * POST_WINDOW }; /* from one member */

struct name {
    uint32_t port;
    char text[];
};

static void announce(struct post *post, enum post_kind kind, uint32_t port, const char *name)
{
    for (uint32_t member = 0; member < post->plan.members; member++)
        line_send(post, member, (struct post_frame){.kind = (uint8_t)kind, .port = port},
                  (struct post_body){name, strlen(name)});
}

bool port_hear_name(struct post *post, uint32_t from, const struct post_frame *frame,
                    struct post_body body)
{
    struct deque *names = &post->peers[from].names;
    post->news++;
    if (frame->kind == POST_OPEN) {
        if (names->count >= POST_MAX_PORTS || body.size > POST_MAX_NAME_BYTES)
            return false;
        struct name *name = alloc_zeroed(1, sizeof *name + body.size + 1);
        name->port = frame->port;
        memcpy(name->text, body.bytes, body.size);
        deque_push_back(names, name);
        return true;
    }
    for (size_t i = 0; i < names->count; i++) {
        struct name *name = deque_at(names, i);
        if (name->port == frame->port) {
            deque_remove(names, name);
            free(name);
            return true;
        }
    }
    return false;
}

size_t port_find(const struct post *post, const char *name, struct post_address *found, size_t room)
{
    size_t count = 0;
    for (uint32_t member = 0; member < post->plan.members; member++) {
        const struct deque *names = &post->peers[member].names;
        for (size_t i = 0; i < names->count && count < room; i++) {
            const struct name *known = deque_at(names, i);
            if (strcmp(known->text, name) == 0)
                found[count++] = (struct post_address){member, known->port};
        }
    }
    return count;
}

struct port *port_open(struct post *post, const char *name)
{
    if (post->ports.count > POST_MAX_PORTS || post->last_port == UINT32_MAX)
        return NULL;
    struct port *port = alloc_zeroed(1, sizeof *port);
    port->number = ++post->last_port;
    map_put(&post->ports, port->number, port);
    announce(post, POST_OPEN, port->number, name);
    return port;
}

struct port *port_get(const struct post *post, uint32_t number)
{
    return map_get(&post->ports, number);
}

void port_free(void *pointer)
{
    struct port *port = pointer;
    deque_free(&port->letters, NULL);
    deque_free(&port->wishes, NULL);
    free(port);
}

void port_close(struct post *post, struct port *port)
{
    while (port->wishes.count)
        errand_cancel(post, deque_at(&port->wishes, 0), POST_GONE);
    while (port->letters.count)
        letter_reply(post, deque_pop_front(&port->letters), POST_GONE, NULL);
    announce(post, POST_CLOSE, port->number, "");
    port_free(map_take(&post->ports, port->number));
}

enum post_status letter_reply(struct post *post, struct letter *letter, enum post_status status,
                              const struct post_region *answers)
{
    buffer_clear(&post->body);
    for (size_t i = 0; answers && !letter->revoked && i < letter->count; i++) {
        buffer_add(&post->body, &(uint32_t){(uint32_t)answers[i].size}, sizeof(uint32_t));
        if (answers[i].size)
            buffer_add(&post->body, answers[i].bytes, answers[i].size);
    }
    line_send(
        post, letter->from,
        (struct post_frame){
            .kind = POST_REPLY, .call = letter->id, .port = letter->port, .status = (int8_t)status},
        (struct post_body){post->body.data, post->body.size});
    const enum post_status outcome = post_is_lost(post, letter->from) ? POST_GONE
                                     : letter->revoked                ? POST_REVOKED
                                                                      : POST_OK;
    free(map_take(&post->peers[letter->from].letters, letter->id));
    return outcome;
}

static void dequeue(struct port *port, struct letter *letter)
{
    deque_remove(&port->letters, letter);
    letter->queued = false;
    atomic_store_explicit(&port->waiting, port->letters.count, memory_order_relaxed);
}

void port_revoke(struct post *post, struct letter *letter)
{
    if (!letter)
        return;
    letter->revoked = true;
    if (!letter->queued)
        return;
    dequeue(map_get(&post->ports, letter->port), letter);
    letter_reply(post, letter, POST_REVOKED, NULL);
}

static void on_pulled(struct post *post, void *owner)
{
    struct wish *wish = owner;
    const enum post_status status = wish->move.errand.status;
    letter_reply(post, wish->letter,
                 status == POST_OK || status == POST_INVALID ? status : POST_REFUSED, NULL);
    wish->letter = NULL;
    errand_end(post, &wish->errand, status);
}

static void grant(struct post *post, struct wish *wish, struct letter *letter)
{
    wish->letter = letter;
    if (!wish->pulls) {
        errand_end(post, &wish->errand, POST_OK);
        return;
    }
    const size_t room = wish->size;
    wish->from = letter->from;
    wish->empty = !letter->count;
    wish->size = wish->empty ? 0 : letter->regions[0].size;
    wish->move = (struct move){
        .errand = {.then = on_pulled, .owner = wish}, .bytes = wish->bytes, .size = wish->size};
    if (wish->empty || wish->size > room) {
        wish->move.errand.status = wish->empty ? POST_OK : POST_INVALID;
        on_pulled(post, wish);
    } else {
        move_start(post, &wish->move, letter, POST_NEVER);
    }
}

static void undo(struct post *post, struct errand *errand)
{
    struct wish *wish = (struct wish *)errand;
    if (!wish->letter) {
        deque_remove(&wish->port->wishes, wish);
        return;
    }
    wish->move.errand.then = NULL;
    errand_cancel(post, &wish->move.errand, POST_REVOKED);
    letter_reply(post, wish->letter, POST_REFUSED, NULL);
    wish->letter = NULL;
}

static bool suits(const struct wish *wish, const struct letter *letter)
{
    return wish->from == POST_ANYONE || wish->from == letter->from;
}

void wish_start(struct post *post, struct wish *wish, uint64_t deadline_ms)
{
    errand_start(post, &wish->errand, wish->from, deadline_ms, undo);
    for (size_t i = 0; i < wish->port->letters.count; i++) {
        struct letter *letter = deque_at(&wish->port->letters, i);
        if (suits(wish, letter)) {
            dequeue(wish->port, letter);
            grant(post, wish, letter);
            return;
        }
    }
    if (wish->from != POST_ANYONE && post_is_lost(post, wish->from))
        errand_end(post, &wish->errand, POST_GONE);
    else
        deque_push_back(&wish->port->wishes, wish);
}

static void deliver(struct post *post, struct port *port, struct letter *letter)
{
    for (size_t i = 0; i < port->wishes.count; i++) {
        struct wish *wish = deque_at(&port->wishes, i);
        if (suits(wish, letter)) {
            deque_remove(&port->wishes, wish);
            grant(post, wish, letter);
            return;
        }
    }
    letter->queued = true;
    deque_push_back(&port->letters, letter);
    atomic_store_explicit(&port->waiting, port->letters.count, memory_order_relaxed);
}

bool port_hear_call(struct post *post, uint32_t from, const struct post_frame *frame,
                    struct post_body body)
{
    struct map *letters = &post->peers[from].letters;
    const size_t head = frame->region * sizeof(struct post_descriptor);
    if (frame->region > POST_MAX_REGIONS || body.size < head ||
        body.size - head > POST_INLINE_BYTES || letters->count >= MAX_LETTERS ||
        map_get(letters, frame->call))
        return false;
    struct letter *letter = alloc_resize(NULL, sizeof *letter + body.size, 1);
    *letter =
        (struct letter){from, frame->port, frame->call, frame->ticket_at, .count = frame->region};
    memcpy(letter->regions, body.bytes, body.size);
    map_put(letters, letter->id, letter);
    for (size_t i = 0; i < letter->count; i++)
        if (letter->regions[i].inlined &&
            !post_fits(letter->regions[i].at, letter->regions[i].size, body.size))
            return false;
    struct port *port = map_get(&post->ports, frame->port);
    if (port)
        deliver(post, port, letter);
    else
        letter_reply(post, letter, POST_GONE, NULL);
    return true;
}
