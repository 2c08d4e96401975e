/* The guardian process. Each of its threads takes an order from the one socket, after making
 * sure that another thread is left to take the next. */
#include "host/ward.h"

#include "base/file.h"
#include "host/guardian.h"
#include "wire/proto.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { THREAD_STACK_BYTES = 512 << 10 };

struct ward *ward_at(struct wards *wards, uint32_t slot)
{
    struct ward *ward = map_get(&wards->slots, slot);
    if (!ward) {
        ward = alloc_zeroed(1, sizeof *ward);
        map_put(&wards->slots, slot, ward);
    }
    return ward;
}

bool ward_is_doomed(const struct ward *ward)
{
    return ward->pid && ward->kill && ward->kill->id == ward->id;
}

void ward_marker(uint64_t id, char *marker, size_t size)
{
    snprintf(marker, size, "MUSTER_WARD=%" PRIu64, id);
}

void ward_report(const struct wards *wards, const Wire__Report *report)
{
    struct buffer bytes = {0};
    proto_pack(report, &bytes);
    /* A failure means that the node is gone, which the listening threads learn as well. */
    send(wards->socket, bytes.data, bytes.size, MSG_NOSIGNAL);
    buffer_free(&bytes);
}

static void *listen_for_orders(void *argument);

/* With the lock held. */
static bool add_listener(struct wards *wards)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    const bool added = pthread_create(&thread, &attributes, listen_for_orders, wards) == 0;
    pthread_attr_destroy(&attributes);
    wards->listeners += added;
    return added;
}

static void report_no_thread(const struct wards *wards, const Wire__Order *order)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.kind = WIRE__RESULT__KIND__RETURNED;
    result.trouble = "cannot start a thread: the limit on processes is reached";
    Wire__Report report = WIRE__REPORT__INIT;
    report.id = order->id;
    report.slot = order->slot;
    report.result = &result;
    ward_report(wards, &report);
}

static void start(struct wards *wards, const Wire__Order *order)
{
    pthread_mutex_lock(&wards->lock);
    const bool relieved = !wards->ending && (wards->listeners > 1 || add_listener(wards));
    wards->listeners -= relieved;
    wards->attempts += relieved;
    pthread_mutex_unlock(&wards->lock);
    if (!relieved) {
        report_no_thread(wards, order);
        return;
    }
    ward_run(wards, order);
    pthread_mutex_lock(&wards->lock);
    wards->listeners++;
    wards->attempts--;
    pthread_cond_broadcast(&wards->progress);
    pthread_mutex_unlock(&wards->lock);
}

static void doom(struct wards *wards, const Wire__Order *order)
{
    pthread_mutex_lock(&wards->lock);
    struct ward *ward = ward_at(wards, order->slot);
    if (!ward->kill || ward->kill->id < order->id) {
        proto_free(ward->kill);
        ward->kill = proto_copy(order);
    }
    pthread_cond_signal(&wards->work_for_reaper);
    pthread_mutex_unlock(&wards->lock);
}

static void end(struct wards *wards, bool spare_leftovers)
{
    pthread_mutex_lock(&wards->lock);
    if (!wards->ending)
        wards->spare_leftovers = spare_leftovers;
    wards->ending = true;
    pthread_cond_signal(&wards->work_for_reaper);
    pthread_mutex_unlock(&wards->lock);
}

static void pause_all(struct wards *wards, const Wire__Order *order)
{
    pthread_mutex_lock(&wards->lock);
    /* A later order may have overtaken this one, on another thread. */
    if (order->id > wards->last_pause_order) {
        wards->last_pause_order = order->id;
        process_signal_descendants(order->kind == WIRE__ORDER__KIND__PAUSE ? SIGSTOP : SIGCONT);
    }
    pthread_mutex_unlock(&wards->lock);
}

static void obey(struct wards *wards, const Wire__Order *order)
{
    switch (order->kind) {
    case WIRE__ORDER__KIND__START:
        start(wards, order);
        break;
    case WIRE__ORDER__KIND__KILL:
        doom(wards, order);
        break;
    case WIRE__ORDER__KIND__PAUSE:
    case WIRE__ORDER__KIND__RESUME:
        pause_all(wards, order);
        break;
    default:
        end(wards, true);
    }
}

static void *listen_for_orders(void *argument)
{
    struct wards *wards = argument;
    char *bytes = alloc_resize(NULL, GUARDIAN_MESSAGE_MAX_BYTES, 1);
    for (ssize_t size; (size = recv(wards->socket, bytes, GUARDIAN_MESSAGE_MAX_BYTES, 0)) > 0;) {
        Wire__Order *order = proto_unpack(&wire__order__descriptor, bytes, (size_t)size);
        obey(wards, order);
        proto_free(order);
    }
    free(bytes);
    end(wards, false);
    return NULL;
}

/* Tasks inherit all of this. With no terminal, one that asks for a password fails at once,
 * where a background process would be stopped in silence. */
static void leave_the_node(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "guardian"); /* so that `pkill -9 muster` leaves it to clean up */
    const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0) {
        ioctl(terminal, TIOCNOTTY);
        close(terminal);
    }
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    close(nothing);
}

void ward_main(int socket, const char *spool)
{
    leave_the_node();
    struct wards wards = {.socket = socket,
                          .spool = spool,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .work_for_reaper = PTHREAD_COND_INITIALIZER,
                          .progress = PTHREAD_COND_INITIALIZER};
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    wards.max_descriptors = open_files.rlim_max;
    if (open_files.rlim_cur < open_files.rlim_max) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
        wards.open_files = &open_files;
    }
    pthread_mutex_lock(&wards.lock);
    const bool listening = add_listener(&wards);
    pthread_mutex_unlock(&wards.lock);
    if (listening)
        ward_reap(&wards);
    file_remove_tree(spool);
    _exit(!listening);
}
