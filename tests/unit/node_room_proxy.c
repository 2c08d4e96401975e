/* What a node does, and will not do, for a program that has no network. */
#include "gated.h"

#include "link/address.h"
#include "link/direct_links.h"
#include "node/coordinator/room_relay.h"
#include "node/net/room_proxy.h"

#include <sys/socket.h>

enum { ROOM = 7, OTHER_ROOM = 8, MEMBERS = 4 };

struct pool {
    struct gateway *gateway;
    struct room_relay relay;
    struct node_parts parts;
    struct address own_address;
    size_t spare_links;
    Wire__TeamRoll *roll;
};

struct task {
    struct pool *pool;
    struct link *link, *at_node;
    struct room_proxy *proxy;
    Wire__TeamSeat *seat;
    bool linked[MEMBERS];
    size_t room_words; /* from the coordinator */
    Wire__Room__Kind last_kind;
    struct buffer frames;
};

static void ignore_opening(struct link *link)
{
    (void)link;
}

static void ignore_closing(struct link *link, const char *why)
{
    (void)link, (void)why;
}

static void send_to_node(void *context, uint64_t peer, const Wire__Message *message)
{
    (void)context;
    link_send((struct link *)(uintptr_t)peer, message, false); // NOLINT(performance-no-int-to-ptr)
}

static bool has_success(void *context, uint64_t job)
{
    (void)context, (void)job;
    return true;
}

static void on_coordinators_request(struct link *link, const void *bytes, size_t size)
{
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    room_relay_receive(&((struct pool *)link_user(link))->relay, (uintptr_t)link, false,
                       message->request->room);
    proto_free(message);
}

static void on_nodes_request(struct link *link, const void *bytes, size_t size)
{
    struct task *task = link_user(link);
    Wire__Room *word = proto_unpack(&wire__room__descriptor, bytes, size);
    if (task->proxy)
        room_proxy_pass(task->proxy, word);
    else
        task->proxy = room_proxy_open(&task->pool->parts, link, word, &task->pool->spare_links);
    proto_free(word);
}

static void on_task_gone(struct link *link, const char *why)
{
    (void)why;
    struct task *task = link_user(link);
    room_proxy_close(task->proxy);
    task->at_node = NULL;
}

static void on_news(struct link *link, const void *bytes, size_t size)
{
    struct task *task = link_user(link);
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    const Wire__ProxyWord *word = message->response->room->proxy;
    if (!word) {
        task->room_words++;
        task->last_kind = message->response->room->kind;
    } else if (word->kind == WIRE__PROXY_WORD__KIND__OPEN) {
        task->seat = proto_copy(word->seat);
    } else if (word->kind == WIRE__PROXY_WORD__KIND__FRAME) {
        buffer_add(&task->frames, word->frame.data, word->frame.len);
    } else {
        task->linked[word->member] = word->kind == WIRE__PROXY_WORD__KIND__LINKED;
    }
    proto_free(message);
}

static void tell(const struct task *task, uint64_t id, Wire__ProxyWord word)
{
    Wire__Room room = WIRE__ROOM__INIT;
    word.base.descriptor = &wire__proxy_word__descriptor;
    room.id = id;
    room.proxy = &word;
    link_send(task->link, &room, false);
}

static void miss(const struct task *task, uint32_t member, Wire__TeamSeat *seat)
{
    tell(task, 0,
         (Wire__ProxyWord){.kind = WIRE__PROXY_WORD__KIND__MISS, .member = member, .seat = seat});
}

static void start_task(struct task *task, struct pool *pool, uint64_t room, uint32_t member)
{
    static const struct link_hooks tasks = {ignore_opening, on_news, ignore_closing},
                                   nodes = {ignore_opening, on_nodes_request, on_task_gone};
    const struct link_peer anyone = {0};
    struct error error;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    *task = (struct task){
        pool, link_open_pipes(uv_default_loop(), ends[0], ends[0], &anyone, &tasks, task, &error),
        .at_node =
            link_open_pipes(uv_default_loop(), ends[1], ends[1], &anyone, &nodes, task, &error)};
    tell(task, room, (Wire__ProxyWord){.kind = WIRE__PROXY_WORD__KIND__OPEN, .busy_frames = 1});
    RUN_UNTIL(task->seat);
    tell(task, 0,
         (Wire__ProxyWord){.kind = WIRE__PROXY_WORD__KIND__START,
                           .member = member,
                           .members = MEMBERS,
                           .roll = pool->roll});
}

static void end_task(struct task *task)
{
    link_finish(task->link, "it has ended");
    RUN_UNTIL(!task->at_node);
    proto_free(task->seat);
    buffer_free(&task->frames);
}

static void open_pool(struct pool *pool, size_t spare_links)
{
    static struct ledger ledger; /* so that the node is the coordinator's own */
    *pool = (struct pool){.relay = {pool, send_to_node, .has_success = has_success},
                          .parts = {uv_default_loop(), .ledger = &ledger, .pool_directory = "gate",
                                    .own_address = &pool->own_address},
                          .own_address = room_proxy_own_address(uv_default_loop(), NULL),
                          .spare_links = spare_links,
                          .roll = proto_new(&wire__team_roll__descriptor)};
    direct_links_make_secret(pool->roll);
    struct error error;
    pool->gateway =
        gateway_open(uv_default_loop(),
                     &(struct gateway_options){
                         "gate", .hooks = {ignore_opening, on_coordinators_request, ignore_closing},
                         .user = pool},
                     &error);
    assert_non_null(pool->gateway);
}

static void close_pool(struct pool *pool)
{
    gateway_close(pool->gateway);
    run_out();
    room_relay_free(&pool->relay);
    proto_free(pool->roll);
}

static void only_an_address_with_the_rooms_stamp_is_dialled(void **state)
{
    (void)state;
    struct pool pool;
    struct task asker, mate, stranger;
    open_pool(&pool, 10);
    start_task(&asker, &pool, ROOM, 0);
    start_task(&mate, &pool, ROOM, 1);
    start_task(&stranger, &pool, OTHER_ROOM, 2);
    struct address bound;
    struct error error;
    char address[LINK_MAX_ADDRESS_BYTES + 1];
    const int bystander = address_listen(uv_default_loop(), "127.0.0.1:0", &bound, &error);
    address_format(&bound, address);
    Wire__TeamSeat moved = *mate.seat;
    moved.address = address;
    miss(&asker, 3, &moved);
    moved.stamp.len = 0;
    miss(&asker, 3, &moved);
    miss(&asker, 3, NULL);
    miss(&asker, 2, stranger.seat);
    miss(&asker, 1, mate.seat);
    RUN_UNTIL(asker.linked[1] && mate.linked[0]);
    assert_int_equal(pool.spare_links, 10 - 2); /* the two ends of one link */
    assert_int_equal(accept(bystander, NULL, NULL), -1);
    close(bystander);
    end_task(&asker);
    end_task(&mate);
    end_task(&stranger);
    assert_int_equal(pool.spare_links, 10);
    close_pool(&pool);
}

static void a_tasks_last_frame_comes_before_the_end_of_its_link(void **state)
{
    (void)state;
    for (uint32_t leaver = 0; leaver < 2; leaver++) {
        struct pool pool;
        struct task tasks[2], *stayer = &tasks[!leaver];
        open_pool(&pool, 10);
        start_task(&tasks[0], &pool, ROOM, 0);
        start_task(&tasks[1], &pool, ROOM, 1);
        miss(&tasks[0], 1, tasks[1].seat);
        RUN_UNTIL(tasks[0].linked[1] && tasks[1].linked[0]);
        tell(&tasks[leaver], 0,
             (Wire__ProxyWord){.kind = WIRE__PROXY_WORD__KIND__FRAME,
                               .member = !leaver,
                               .frame = {3, proto_borrow("bye")}});
        end_task(&tasks[leaver]);
        RUN_UNTIL(!stayer->linked[leaver]);
        assert_string_equal(buffer_text(&stayer->frames), "bye");
        end_task(stayer);
        close_pool(&pool);
    }
}

static void note_kind(void *context, uint64_t peer, const Wire__Message *message)
{
    (void)peer;
    *(Wire__Room__Kind *)context = message->response->room->kind;
}

static void neither_a_task_nor_a_user_gets_the_key(void **state)
{
    (void)state;
    struct pool pool;
    struct task task;
    open_pool(&pool, 10);
    start_task(&task, &pool, ROOM, 0);
    Wire__Room word = WIRE__ROOM__INIT;
    word.kind = WIRE__ROOM__KIND__KEY;
    link_send(task.link, &word, false);

    Wire__Room__Kind answer = WIRE__ROOM__KIND__KEY;
    struct room_relay relay = {&answer, note_kind, .has_success = has_success};
    room_relay_receive(&relay, 1, true, &word);
    assert_int_equal(answer, WIRE__ROOM__KIND__CLOSED);

    word.kind = WIRE__ROOM__KIND__ENTER;
    link_send(task.link, &word, false);
    RUN_UNTIL(task.last_kind == WIRE__ROOM__KIND__CLOSED);
    assert_int_equal(task.room_words, 1);
    end_task(&task);
    close_pool(&pool);
}

static void a_key_that_is_not_the_certificates_ends_the_tasks_link(void **state)
{
    (void)state;
    struct pool pool;
    struct task task;
    open_pool(&pool, 10);
    pool.roll->private_key.data[0] ^= 1;
    start_task(&task, &pool, ROOM, 0);
    RUN_UNTIL(!task.at_node);
    proto_free(task.seat);
    close_pool(&pool);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(only_an_address_with_the_rooms_stamp_is_dialled),
        WORKSPACE_TEST(a_tasks_last_frame_comes_before_the_end_of_its_link),
        WORKSPACE_TEST(neither_a_task_nor_a_user_gets_the_key),
        WORKSPACE_TEST(a_key_that_is_not_the_certificates_ends_the_tasks_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
