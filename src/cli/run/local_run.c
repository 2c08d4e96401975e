#include "cli/run/local_run.h"

#include "host/clock.h"
#include "host/signals.h"
#include "launch/run_hosts.h"
#include "loop/loop.h"
#include "ssh/prompt.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* How long a cancelled run waits for a reader to take the output that is ready. */
    CANCEL_DRAIN_MS = 400,
    STORE_BYTES = 256 << 20, /* beyond what is pinned */
};

static void tell(void *context, const Wire__Message *message)
{
    client_receive(((struct local *)context)->client, message);
}

static void warn(void *context, const char *text)
{
    client_warn(((struct local *)context)->client, text);
}

static void send_message(void *context, Wire__Message *message)
{
    node_post(((struct local *)context)->node, message);
}

static void hold(void *context, bool held)
{
    const struct local *local = context;
    runner_hold(node_runner(local->node), held);
    run_hosts_hold(local->run_hosts, held);
}

static void on_node_failure(void *context, const char *why)
{
    struct local *local = context;
    client_fail(local->client, why);
    uv_stop(&local->loop);
}

static void announce(void *context, const struct template_values *values)
{
    const struct plan *plan = ((struct local *)context)->plan;
    struct error unimportant;
    if (plan->options->trace && !plan->presenter.trace)
        presenter_announce(&plan->presenter, STDERR_FILENO, values, &unimportant);
    if (plan->options->verbose && !plan->presenter.verbose)
        presenter_announce(&plan->presenter, STDOUT_FILENO, values, &unimportant);
}

static void say_skipped(void *context)
{
    struct local *local = context;
    progress_display_say_skipped(&local->progress_display, local->client);
}

static void list_running(struct local *local)
{
    struct buffer text = {0};
    runner_list(node_runner(local->node), &text);
    printer_say(client_printer(local->client), buffer_text(&text));
    buffer_free(&text);
}

static void cancel(struct local *local)
{
    local->give_up_ms = clock_steady_ms() + CANCEL_DRAIN_MS;
    client_steer(local->client, WIRE__STEER__ACTION__CANCEL);
}

static void obey_signal(struct local *local, int number)
{
    if (number == SIGTSTP) {
        node_suspend(local->node);
    } else if (number == SIGUSR1) {
        list_running(local);
    } else if (number == SIGHUP) {
        client_warn(local->client,
                    "SIGHUP: starting no more tasks, and waiting for those that run");
        client_steer(local->client, WIRE__STEER__ACTION__STOP_SOON);
    } else if (local->fatal_signal) {
        uv_stop(&local->loop);
    } else {
        local->fatal_signal = number;
        cancel(local);
    }
}

/* Also before each report: a task that was stopped together with us is not done. */
static void check_signals(void *context)
{
    struct local *local = context;
    for (int number; (number = signals_next(local->signals.fd));)
        obey_signal(local, number);
    /* Ungrouped tasks meet a closed pipe before we do. */
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (local->plan->submit.spec->capture == WIRE__JOB__CAPTURE__INHERIT &&
        poll(&output, 1, 0) > 0 && (output.revents & POLLERR))
        client_fail(local->client, NULL);
}

/* -j may name a file, which can change while the run goes on. */
static void follow_slots(struct local *local)
{
    struct plan *plan = local->plan;
    uint32_t slots;
    struct error half_written;
    if (!plan->options->jobs || !plan->cpus ||
        !options_slots(plan->options->jobs, plan->cpus, &slots, &half_written) ||
        slots == plan->capacity->slots)
        return;
    plan->capacity->slots = slots;
    if (!local->run_hosts)
        client_set_slots(local->client, slots);
    node_set_capacity(local->node, plan->capacity);
}

static void mind_slurm_deadline(struct local *local)
{
    if (local->give_up_ms || client_outcome(local->client)->ended)
        return;
    const enum slurm_deadline_state state = slurm_deadline_check(&local->slurm_deadline);
    if (state == SLURM_DEADLINE_UNKNOWN)
        client_warn(local->client, local->slurm_deadline.trouble.text);
    local->out_of_time = state == SLURM_DEADLINE_DUE;
    if (local->out_of_time)
        cancel(local);
}

static void on_tick(uv_timer_t *ticker)
{
    struct local *local = ticker->data;
    follow_slots(local);
    mind_slurm_deadline(local);
    run_hosts_check(local->run_hosts);
    if (!local->run_hosts || !prompt_is_open())
        progress_display_show(&local->progress_display, local->client, false);
    if (local->give_up_ms && clock_steady_ms() >= local->give_up_ms &&
        client_outcome(local->client)->ended)
        uv_stop(&local->loop);
}

static void on_finished(void *context)
{
    struct local *local = context;
    progress_display_show(&local->progress_display, local->client, true);
    if (printer_is_idle(client_printer(local->client)))
        uv_stop(&local->loop);
}

static void add_if_regular(struct ledger_writer_outputs *outputs, int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        outputs->fds[outputs->count++] = fd;
}

static struct ledger_writer_outputs outputs_of(const struct plan *plan)
{
    struct ledger_writer_outputs outputs = {0};
    if (plan->recorded)
        add_if_regular(&outputs, STDOUT_FILENO);
    if (plan->recorded && plan->presenter.joblog)
        add_if_regular(&outputs, joblog_fd(plan->presenter.joblog));
    return outputs;
}

static void assemble(struct local *local)
{
    struct plan *plan = local->plan;
    const struct options *options = plan->options;
    local->node = node_new(&(struct node_parts){
        .loop = &local->loop,
        .id = COORDINATOR_NODE,
        .ledger = plan->ledger,
        .outputs = outputs_of(plan),
        .store = local->store,
        .guardian = local->guardian,
        .name = plan->capacity->name,
        .gpus = &plan->gpus,
        .hooks = {local, tell, warn, on_node_failure, announce, .reporting = check_signals}});
    runner_set_lock_endpoint(node_runner(local->node), plan->lock_endpoint);
    local->client =
        client_new(&(struct client_options){.loop = &local->loop,
                                            .submit = plan->submit,
                                            .store = local->store,
                                            .beside_coordinator = true,
                                            .source = &plan->source,
                                            .presenter = &plan->presenter,
                                            .slots = plan->capacity->slots,
                                            .keep_order = options->keep_order,
                                            .wants_total = local->progress_display.shows,
                                            .context = local,
                                            .send = send_message,
                                            .hold = hold,
                                            .sealed = say_skipped,
                                            .finished = on_finished});
    uv_timer_init(&local->loop, &local->ticker);
    local->ticker.data = local;
    uv_timer_start(&local->ticker, on_tick, PROGRESS_DISPLAY_TICK_MS, PROGRESS_DISPLAY_TICK_MS);
}

/* Output and files on their way to and from other hosts. It goes with the spool. */
static bool open_store(struct local *local, struct error *error)
{
    char *directory = alloc_format("%s/store", guardian_spool(local->guardian));
    local->store = store_open(directory, STORE_CACHE, STORE_BYTES, error);
    free(directory);
    return local->store;
}

static bool start_hosts(struct local *local, struct error *error)
{
    const struct plan *plan = local->plan;
    if (!plan_stage(local->plan, local->store, error) ||
        (plan->has_past_results && !plan_check_versions(plan, plan->past_spec, error)))
        return false;
    local->plan->capacity->slots = local->plan->own_slots;
    local->run_hosts = run_hosts_new(local->plan, local->node, local->client);
    return run_hosts_start(local->run_hosts, error);
}

static bool start(struct local *local, struct error *error)
{
    local->guardian = guardian_start(local->plan->tmpdir, true, error);
    local->loop_open = local->guardian && loop_init(&local->loop, error);
    if (!local->loop_open ||
        !loop_signals_start(&local->signals, &local->loop, check_signals, local, error) ||
        (local->plan->has_hosts && !open_store(local, error)))
        return false;
    assemble(local);
    if (!node_start(local->node, error) || (local->plan->has_hosts && !start_hosts(local, error)))
        return false;
    node_set_capacity(local->node, local->plan->capacity);
    return client_start(local->client, error);
}

bool local_run(struct local *local, struct plan *plan, struct error *error)
{
    *local = (struct local){.plan = plan, .progress_display = progress_display_of(plan)};
    slurm_deadline_open(&local->slurm_deadline, plan->stop_before_ms);
    bool ran = start(local, error);
    if (ran)
        uv_run(&local->loop, UV_RUN_DEFAULT);
    slurm_deadline_close(&local->slurm_deadline);
    loop_signals_stop(&local->signals);
    if (local->client) {
        uv_timer_stop(&local->ticker);
        local->stuck = !client_stop(local->client);
        ran = node_finish(local->node, error) && ran;
        run_hosts_close(local->run_hosts);
    }
    const struct client_outcome *outcome = ran ? client_outcome(local->client) : NULL;
    if (local->loop_open && !local->stuck) {
        loop_close(&local->loop);
        run_hosts_free(local->run_hosts);
        local->run_hosts = NULL;
    }
    guardian_end(local->guardian, outcome && outcome->ended && !outcome->trouble &&
                                      (outcome->cause == WIRE__ENDED__CAUSE__COMPLETE ||
                                       outcome->cause == WIRE__ENDED__CAUSE__HALTED_SOON));
    return ran;
}

void local_free(struct local *local)
{
    client_free(local->client);
    node_free(local->node);
    store_close(local->store);
    loop_signals_close(&local->signals);
}
