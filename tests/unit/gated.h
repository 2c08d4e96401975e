/* A fixture: a gateway on loopback, and members that enrol in it and dial it. */
#pragma once

#include "linked.h"

#include "link/gateway.h"
#include "link/uplink.h"
#include "wire/proto.h"

#include <fcntl.h>

struct hub {
    struct end end; /* first: it is the user of every link too */
    struct gateway *gateway;
    struct buffer log;
    const char *directory;
    bool slow_disk; /* so that a change is durable only when the test says so */
    uint64_t writes;
};

struct member {
    struct end end;
    struct uplink *uplink;
    bool refused;
};

static inline void hub_notice(void *user, const char *text)
{
    struct hub *hub = user;
    buffer_format(&hub->log, "%s\n", text);
}

/* A file stands in for the ledger. Packed logs that follow each other unpack as one. */
static inline uint64_t hub_record(void *user, const Wire__AdmissionChange *change)
{
    struct hub *hub = user;
    Wire__AdmissionLog log = WIRE__ADMISSION_LOG__INIT;
    log.changes = (Wire__AdmissionChange *[]){proto_borrow(change)};
    log.n_changes = 1;
    struct buffer bytes = {0};
    proto_pack(&log, &bytes);
    char *path = alloc_format("%s/admissions", hub->directory);
    assert_true(file_create(path, O_APPEND, 0600, bytes.data, bytes.size));
    free(path);
    buffer_free(&bytes);
    return hub->slow_disk ? ++hub->writes : 0;
}

static inline Wire__AdmissionLog *hub_recover(const char *directory)
{
    struct buffer bytes = {0};
    char *path = alloc_format("%s/admissions", directory);
    Wire__AdmissionLog *log =
        file_read_all(path, SIZE_MAX, &bytes)
            ? proto_unpack(&wire__admission_log__descriptor, bytes.data, bytes.size)
            : NULL;
    free(path);
    buffer_free(&bytes);
    return log;
}

static inline struct gateway *hub_try(struct hub *hub, const char *directory, struct error *error)
{
    *hub = (struct hub){.directory = directory};
    Wire__AdmissionLog *recorded = hub_recover(directory);
    const struct gateway_options options = {.directory = directory,
                                            .name = "hub",
                                            .hooks = END_HOOKS,
                                            .notice = hub_notice,
                                            .user = hub,
                                            .record = hub_record,
                                            .recorded = recorded};
    hub->gateway = gateway_open(uv_default_loop(), &options, error);
    proto_free(recorded);
    return hub->gateway;
}

static inline uint16_t hub_open(struct hub *hub, const char *directory, uint16_t port)
{
    struct error error;
    assert_non_null(hub_try(hub, directory, &error));
    char *address = alloc_format("127.0.0.1:%hu", port);
    assert_true(gateway_listen(hub->gateway, address, NULL, &error));
    free(address);
    return gateway_port(hub->gateway);
}

static inline void hub_close(struct hub *hub)
{
    gateway_close(hub->gateway);
    RUN_UNTIL(hub->end.closed == hub->end.opened);
    buffer_free(&hub->log);
    buffer_free(&hub->end.names);
}

static inline char *hub_invite(const struct hub *hub, enum link_role role, uint32_t uses)
{
    struct error error;
    char *token = gateway_invite(hub->gateway, (struct gateway_terms){role, .uses = uses}, &error);
    assert_non_null(token);
    return token;
}

static inline void hub_await_log(struct hub *hub, const char *text)
{
    RUN_UNTIL(strstr(buffer_text(&hub->log), text));
}

struct enrolment {
    const char *directory, *token, *name;
    bool rejoins, enrolled, ended;
    struct error error;
};

static inline void enrolment_work(uv_work_t *work)
{
    struct enrolment *it = work->data;
    it->enrolled = it->rejoins ? uplink_rejoin(it->directory, it->token, it->name,
                                               &(struct words){0}, &it->error)
                               : uplink_enrol(it->directory, it->token, it->name, &it->error);
}

static inline void enrolment_end(uv_work_t *work, int status)
{
    struct enrolment *it = work->data;
    it->ended = status == 0;
}

/* Enrolling blocks, so it has a thread. With no refusal, it must succeed. */
static inline void enrol(const char *directory, const char *token, const char *name,
                         const char *refusal)
{
    struct enrolment it = {.directory = directory, .token = token, .name = name};
    uv_work_t work = {.data = &it};
    uv_queue_work(uv_default_loop(), &work, enrolment_work, enrolment_end);
    RUN_UNTIL(it.ended);
    assert_contains(it.enrolled ? "enrolled!" : it.error.text, refusal ? refusal : "enrolled!");
}

static inline void hub_enrol(const struct hub *hub, const char *name)
{
    char *token = hub_invite(hub, LINK_WORKER, 1);
    enrol(name, token, name, NULL);
    free(token);
}

static inline struct uplink_identity identity_of(const char *directory)
{
    struct uplink_identity identity;
    struct error error;
    assert_true(uplink_identify(directory, &identity, &error));
    return identity;
}

static inline void member_up(void *user, struct link *link)
{
    assert_ptr_equal(link_user(link), user);
    end_opened(link);
}

static inline void member_down(void *user, const char *why)
{
    struct member *member = user;
    error_format(&member->end.why, "%s", why);
    member->end.link = NULL;
    member->end.closed++;
}

static inline void member_refused(void *user, const char *why)
{
    struct member *member = user;
    member_down(member, why);
    member->refused = true;
}

static inline void member_open(struct member *member, enum uplink_route route,
                               const char *directory)
{
    static const struct uplink_hooks hooks = {member_up, end_take, member_down, member_refused};
    struct error error;
    *member = (struct member){0};
    member->uplink = uplink_open(uv_default_loop(), route, directory, &hooks, member, &error);
    assert_non_null(member->uplink);
}

static inline void member_close(struct member *member)
{
    uplink_close(member->uplink);
    buffer_free(&member->end.names);
}

static inline void expect_admitted(const char *directory)
{
    struct member member;
    member_open(&member, UPLINK_TLS, directory);
    RUN_UNTIL(member.end.opened || member.refused);
    assert_false(member.refused);
    member_close(&member);
}

static inline void expect_refused(const char *directory, const char *why)
{
    struct member member;
    member_open(&member, UPLINK_TLS, directory);
    RUN_UNTIL(member.end.opened || member.refused);
    assert_contains(member.end.why.text, why);
    member_close(&member);
}
