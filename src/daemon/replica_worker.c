#include "daemon/replica_worker.h"

#include "client/home.h"
#include "core/inspect.h"
#include "daemon/self_restart.h"
#include "host/clock.h"
#include "host/process.h"
#include "link/credentials.h"
#include "link/socket_dir.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHECK_MS = 100, LEAVE_CHECK_MS = 5, START_AGAIN_MS = 10000, STOP_WAIT_MS = 20000 };

/* It has the pool's key, and is enrolled under that id, so it needs no token and no leader. */
static bool certify(const struct replica_worker *worker, struct error *error)
{
    char *login = alloc_format("%s/" HOME_REPLICA_LOGIN, worker->directory);
    char *area = home_make(HOME_POOL_WORKER, error);
    char *identity = area ? alloc_format("%s/identity", area) : NULL;
    struct credentials authority = {0}, own = {0};
    const int lock = identity && credentials_load(&authority, login, CREDENTIALS_OF_MEMBER, error)
                         ? socket_dir_lock(identity, true, error)
                         : -1;
    bool certified = lock >= 0;
    if (certified) {
        struct link_peer subject = {
            .id = worker->id, .role = LINK_WORKER, .enrolled_unix_s = clock_unix_us() / 1000000};
        snprintf(subject.name, sizeof subject.name, "%s", worker->host->capacity->name);
        credentials_make(&own, &subject, &authority);
        own.addresses = authority.addresses;
        own.generation = authority.generation;
        authority.addresses = (struct words){0};
        certified = credentials_store(&own, identity, CREDENTIALS_OF_MEMBER, error);
        close(lock);
    }
    credentials_free(&own);
    credentials_free(&authority);
    free(identity);
    free(area);
    free(login);
    return certified;
}

static bool is_running(struct replica_worker *worker)
{
    struct daemon_process *daemon = &worker->host->daemon;
    if (daemon->worker && waitpid(daemon->worker, NULL, WNOHANG) != 0)
        daemon->worker = 0;
    return daemon->worker;
}

static void launch(struct replica_worker *worker)
{
    struct node_host *host = worker->host;
    worker->next_start_ms = clock_steady_ms() + START_AGAIN_MS;
    char *option = alloc_format(REPLICA_WORKER_OPTION "=%d", getpid());
    struct error error;
    if (!certify(worker, &error) || !self_restart_start_worker(&host->daemon, option, &error)) {
        error_wrap(&error, "this coordinator cannot run tasks yet: %s", error.text);
        node_host_log(host, error.text);
    }
    free(option);
}

static void steer_node(const struct replica_worker *worker, Wire__Steer__Action action)
{
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = action;
    steer.node_id = COORDINATOR_NODE;
    node_post(worker->host->node, MESSAGE(STEER, steer, &steer));
}

/* So that no core or GPU is given out twice. A node that an admin has drained stays so. */
static bool take_slots(struct replica_worker *worker)
{
    struct node_host *host = worker->host;
    if (!host->capacity->slots)
        return true;
    struct inspect_member own = {0};
    for (size_t i = 0; own.node != COORDINATOR_NODE; i++)
        if (!inspect_member(node_core(host->node), i, &own))
            return false;
    if (strcmp(own.state, "draining") != 0) {
        worker->has_drained = true;
        steer_node(worker, WIRE__STEER__ACTION__DRAIN_NODE);
    } else if (worker->has_drained && !own.running) {
        host->capacity->slots = 0;
        node_set_capacity(host->node, host->capacity);
        steer_node(worker, WIRE__STEER__ACTION__UNDRAIN_NODE);
    }
    return !host->capacity->slots;
}

static void on_check(uv_timer_t *timer)
{
    struct replica_worker *worker = timer->data;
    if (is_running(worker))
        return;
    /* Until the daemon is ready, somebody may wait for the end of its standard error. */
    if (worker->is_leaving)
        node_host_stop(worker->host, NULL);
    else if (worker->host->daemon.ready < 0 && clock_steady_ms() >= worker->next_start_ms &&
             take_slots(worker))
        launch(worker);
}

void replica_worker_start(struct replica_worker *worker)
{
    if (!worker->host->node)
        worker->host->capacity->slots = 0;
    uv_timer_init(&worker->host->loop, &worker->timer);
    worker->timer.data = worker;
    uv_timer_start(&worker->timer, on_check, 0, CHECK_MS);
}

bool replica_worker_leave(struct replica_worker *worker)
{
    if (!worker->timer.data || worker->is_leaving || !is_running(worker))
        return false;
    worker->is_leaving = true;
    kill(worker->host->daemon.worker, SIGTERM);
    kill(worker->host->daemon.worker, SIGCONT);
    uv_timer_start(&worker->timer, on_check, LEAVE_CHECK_MS, LEAVE_CHECK_MS);
    return true;
}

void replica_worker_stop(struct replica_worker *worker)
{
    if (!worker->timer.data)
        return;
    replica_worker_leave(worker);
    uv_timer_stop(&worker->timer);
    if (is_running(worker))
        process_await(worker->host->daemon.worker, clock_steady_ms() + STOP_WAIT_MS);
}

/* A signal on the parent's death would also come when that restarts itself. */
static void on_watch(uv_timer_t *timer)
{
    const struct replica_worker_parent *parent = timer->data;
    if (getppid() != parent->pid)
        parent->host->on_signal(parent->host, SIGTERM);
}

void replica_worker_watch_parent(struct replica_worker_parent *parent, struct node_host *host,
                                 const char *pid)
{
    *parent = (struct replica_worker_parent){.host = host, .pid = (pid_t)strtol(pid, NULL, 10)};
    pthread_setname_np(pthread_self(), "muster");
    uv_timer_init(&parent->host->loop, &parent->timer);
    parent->timer.data = parent;
    uv_timer_start(&parent->timer, on_watch, CHECK_MS, CHECK_MS);
    uv_unref((uv_handle_t *)&parent->timer);
}
