/* What a worker asks of those who want its files. */
#include "transfers.h"

#include "node/net/file_links.h"
#include "store/blob.h"

#include <endian.h>
#include <sys/socket.h>

enum { HOLDER = 5, ASKER = 6, THIRD = 7, BYTES = 100 };

struct holder {
    struct file_links links;
    Wire__Transfer *answer; /* as the asker has it */
};

static void send_transfer(void *context, uint64_t peer, const Wire__Transfer *transfer, bool bulk)
{
    file_links_send(&((struct holder *)context)->links, peer, transfer, bulk);
}

static size_t no_backlog(void *context, uint64_t peer)
{
    (void)context, (void)peer;
    return 0;
}

static void on_opened(struct link *link)
{
    (void)link;
}

static void on_request(struct link *link, const void *bytes, size_t size)
{
    file_links_receive(&((struct holder *)link_user(link))->links, link, bytes, size);
}

static void on_answer(struct link *link, const void *bytes, size_t size)
{
    ((struct holder *)link_user(link))->answer =
        proto_unpack(&wire__transfer__descriptor, bytes, size);
}

static void on_closed(struct link *link, const char *why)
{
    (void)link, (void)why;
}

static struct blob alias_of(const struct blob *blob, uint64_t asker, uint64_t holder)
{
    struct buffer named = {0};
    buffer_add(&named, blob->hash, sizeof blob->hash);
    buffer_add(&named, (uint64_t[]){htole64(asker), htole64(holder)}, 2 * sizeof(uint64_t));
    struct blob alias = blob_of_bytes(named.data, named.size);
    memcpy(alias.hash, blob->hash, sizeof alias.hash / 2);
    buffer_free(&named);
    return alias;
}

/* Returns how many bytes came. */
static size_t ask(uv_loop_t *loop, struct holder *holder, struct link *link, struct blob name)
{
    Wire__Transfer want = WIRE__TRANSFER__INIT;
    want.hash = blob_to_wire(&name).hash;
    want.size = BYTES;
    link_send(link, &want, false);
    while (!holder->answer)
        uv_run(loop, UV_RUN_ONCE);
    assert_true(proto_same_bytes(holder->answer->hash, want.hash));
    const size_t size = holder->answer->data.len;
    proto_free(holder->answer);
    holder->answer = NULL;
    return size;
}

static void a_request_cannot_be_used_by_the_one_who_got_it(void **state)
{
    struct net *net = *state;
    struct store *store = net->sites[GIVER].store;
    const struct blob blob = blobs_add(store, 1, BYTES);
    struct holder holder = {.links = {HOLDER, .store = store}};
    holder.links.blob_transfer = blob_transfer_open(
        &net->loop, store,
        &(struct blob_transfer_options){&holder, send_transfer, .backlog_bytes = no_backlog});
    file_links_start(&holder.links, &net->loop);
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    struct error error;
    file_links_accept(&holder.links,
                      link_open_pipes(&net->loop, fds[0], fds[0], &(struct link_peer){.id = ASKER},
                                      &(struct link_hooks){on_opened, on_request, on_closed},
                                      &holder, &error));
    struct link *link =
        link_open_pipes(&net->loop, fds[1], fds[1], &(struct link_peer){.id = HOLDER},
                        &(struct link_hooks){on_opened, on_answer, on_closed}, &holder, &error);

    assert_int_equal(ask(&net->loop, &holder, link, alias_of(&blob, ASKER, HOLDER)), BYTES);
    assert_int_equal(ask(&net->loop, &holder, link, alias_of(&blob, THIRD, ASKER)), 0);
    assert_int_equal(ask(&net->loop, &holder, link, alias_of(&blob, THIRD, HOLDER)), 0);
    assert_int_equal(ask(&net->loop, &holder, link, alias_of(&blob, HOLDER, ASKER)), 0);

    link_close(link, "");
    blob_transfer_close(holder.links.blob_transfer);
    file_links_close(&holder.links);
    uv_close((uv_handle_t *)&holder.links.timer, NULL);
    uv_run(&net->loop, UV_RUN_NOWAIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BLOB_TRANSFER_TEST(a_request_cannot_be_used_by_the_one_who_got_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
