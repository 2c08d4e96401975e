#include "cli/run/local_run.h"

#include "host/clock.h"
#include "launch/run_hosts.h"
#include "ssh/prompt.h"

#include <poll.h>
#include <signal.h>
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
    client_receive(((struct local_run *)context)->client, message);
}

static void warn(void *context, const char *text)
{
    client_warn(((struct local_run *)context)->client, text);
}

static void send_message(void *context, Wire__Message *message)
{
    node_post(((struct local_run *)context)->host.node, message);
}

static void hold(void *context, bool held)
{
    const struct local_run *local = context;
    runner_hold(node_runner(local->host.node), held);
    run_hosts_hold(local->run_hosts, held);
}

static void on_node_failure(void *context, const char *why)
{
    struct local_run *local = context;
    client_fail(local->client, why);
    uv_stop(&local->host.loop);
}

static void announce(void *context, const struct template_values *values)
{
    const struct plan *plan = ((struct local_run *)context)->plan;
    struct error unimportant;
    if (plan->options->trace && !plan->presenter.trace)
        presenter_announce(&plan->presenter, STDERR_FILENO, values, &unimportant);
    if (plan->options->verbose && !plan->presenter.verbose)
        presenter_announce(&plan->presenter, STDOUT_FILENO, values, &unimportant);
}

static void say_skipped(void *context)
{
    struct local_run *local = context;
    progress_display_say_skipped(&local->progress_display, local->client);
}

static void list_running(struct local_run *local)
{
    struct buffer text = {0};
    runner_list(node_runner(local->host.node), &text);
    printer_say(client_printer(local->client), buffer_text(&text));
    buffer_free(&text);
}

static void cancel(struct local_run *local)
{
    local->give_up_ms = clock_steady_ms() + CANCEL_DRAIN_MS;
    local->host.limits.suspend_bytes = 0; /* the tasks must be able to end */
    client_steer(local->client, WIRE__STEER__ACTION__CANCEL);
}

static void on_signal(void *context, int number)
{
    struct local_run *local = context;
    if (number == SIGUSR1) {
        list_running(local);
    } else if (number == SIGHUP) {
        client_warn(local->client,
                    "SIGHUP: starting no more tasks, and waiting for those that run");
        client_steer(local->client, WIRE__STEER__ACTION__STOP_SOON);
    } else if (local->fatal_signal) {
        uv_stop(&local->host.loop);
    } else {
        local->fatal_signal = number;
        cancel(local);
    }
}

static void before_report(void *context)
{
    struct local_run *local = context;
    node_host_check_signals(context);
    /* Ungrouped tasks meet a closed pipe before we do. */
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (local->plan->submit.spec->capture == WIRE__JOB__CAPTURE__INHERIT &&
        poll(&output, 1, 0) > 0 && (output.revents & POLLERR))
        client_fail(local->client, NULL);
}

/* -j may name a file, which can change while the run goes on. */
static void follow_slots(struct local_run *local)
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
    node_set_capacity(local->host.node, plan->capacity);
}

static void check_slurm_deadline(struct local_run *local)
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

static void follow_limit(struct local_run *local)
{
    struct brake *brake = local->plan->source.brake;
    const enum brake_level level = brake ? brake_watch(brake) : BRAKE_UNKNOWN;
    if (level == BRAKE_FAR_OVER && local->run_hosts && !local->has_told_of_limit) {
        client_warn(local->client,
                    "--limit asks for a task to stop, but those on other machines go on");
        local->has_told_of_limit = true;
    }
    if (level == BRAKE_BELOW || level == BRAKE_FAR_OVER)
        node_step(local->host.node,
                  &(struct event){EVENT_OVERLOAD, .is_overloaded = level == BRAKE_FAR_OVER});
}

static void on_tick(uv_timer_t *ticker)
{
    struct local_run *local = ticker->data;
    follow_slots(local);
    follow_limit(local);
    check_slurm_deadline(local);
    run_hosts_check(local->run_hosts);
    if (!local->run_hosts || !prompt_is_open())
        progress_display_show(&local->progress_display, local->client, false);
    if (local->give_up_ms && clock_steady_ms() >= local->give_up_ms &&
        client_outcome(local->client)->ended)
        uv_stop(&local->host.loop);
}

static void on_finished(void *context)
{
    struct local_run *local = context;
    progress_display_show(&local->progress_display, local->client, true);
    if (printer_is_idle(client_printer(local->client)))
        uv_stop(&local->host.loop);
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

static void make_client(struct local_run *local)
{
    struct plan *plan = local->plan;
    local->client =
        client_new(&(struct client_options){.loop = &local->host.loop,
                                            .submit = plan->submit,
                                            .store = local->host.store,
                                            .beside_coordinator = true,
                                            .source = &plan->source,
                                            .presenter = &plan->presenter,
                                            .slots = plan->capacity->slots,
                                            .keep_order = plan->options->keep_order,
                                            .wants_total = local->progress_display.shows,
                                            .context = local,
                                            .send = send_message,
                                            .hold = hold,
                                            .sealed = say_skipped,
                                            .finished = on_finished});
    uv_timer_init(&local->host.loop, &local->ticker);
    local->ticker.data = local;
    uv_timer_start(&local->ticker, on_tick, PROGRESS_DISPLAY_TICK_MS, PROGRESS_DISPLAY_TICK_MS);
}

static bool start_hosts(struct local_run *local, struct error *error)
{
    const struct plan *plan = local->plan;
    if (!plan_stage(local->plan, local->host.store, error) ||
        (plan->has_past_results && !plan_check_versions(plan, plan->past_spec, error)))
        return false;
    local->plan->capacity->slots = local->plan->own_slots;
    local->run_hosts = run_hosts_new(local->plan, local->host.node, local->client);
    return run_hosts_start(local->run_hosts, error);
}

static bool start(struct local_run *local, struct error *error)
{
    struct plan *plan = local->plan;
    const struct node_parts parts = {.id = COORDINATOR_NODE,
                                     .ledger = plan->ledger,
                                     .outputs = outputs_of(plan),
                                     .name = plan->capacity->name,
                                     .gpus = &plan->gpus,
                                     .hooks = {.tell = tell,
                                               .warn = warn,
                                               .failed = on_node_failure,
                                               .starting = announce,
                                               .reporting = before_report}};
    static const enum guardian_sharing sharings[] = {
        [OPTIONS_SHARES_NOTHING] = GUARDIAN_SHARES_OUTPUT,
        [OPTIONS_SHARES_INPUT] = GUARDIAN_SHARES_INPUT,
        [OPTIONS_SHARES_TERMINAL] = GUARDIAN_SHARES_TERMINAL};
    const bool keeps_results = plan->submit.spec->keeps_results;
    if (!node_host_prepare(&local->host, plan->tmpdir, sharings[plan->options->sharing], error) ||
        ((plan->has_hosts || keeps_results) &&
         !node_host_open_store(&local->host, NULL, false, STORE_BYTES, error)) ||
        !node_host_assemble(&local->host, parts, plan->lock_endpoint, error))
        return false;
    make_client(local);
    local->host.limits = plan->options->pressure;
    node_host_watch_pressure(&local->host);
    if (!node_start(local->host.node, error) ||
        (plan->has_hosts ? !start_hosts(local, error)
                         : keeps_results && !plan_stage(plan, local->host.store, error)))
        return false;
    node_set_capacity(local->host.node, local->plan->capacity);
    return client_start(local->client, error);
}

bool local_run_execute(struct local_run *local, struct plan *plan, struct error *error)
{
    *local = (struct local_run){
        .host.on_signal = on_signal, .plan = plan, .progress_display = progress_display_of(plan)};
    slurm_deadline_open(&local->slurm_deadline, plan->stop_before_ms);
    if (!start(local, error))
        node_host_stop(&local->host, error->text);
    node_host_run(&local->host);
    slurm_deadline_close(&local->slurm_deadline);
    if (local->client) {
        uv_timer_stop(&local->ticker);
        local->stuck = !client_stop(local->client);
    }
    node_host_finish(&local->host);
    run_hosts_close(local->run_hosts);
    const struct client_outcome *outcome =
        local->host.failed ? NULL : client_outcome(local->client);
    if (local->stuck)
        local->host.loop_open = false; /* closing it would wait for that thread */
    node_host_close(&local->host, outcome && outcome->ended && !outcome->trouble &&
                                      (outcome->cause == WIRE__ENDED__CAUSE__COMPLETE ||
                                       outcome->cause == WIRE__ENDED__CAUSE__HALTED_SOON));
    if (!local->stuck)
        run_hosts_free(local->run_hosts);
    *error = local->host.error;
    return !local->host.failed;
}

void local_run_free(struct local_run *local)
{
    client_free(local->client);
    node_host_free(&local->host);
}
