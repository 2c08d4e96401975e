/* The commands of the program. Each takes the words after its name, and returns the exit status. */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

#include <stdbool.h>

/* Under the name `parallel`, nothing is printed unasked. */
int command_run(size_t count, char *const *argv, bool as_parallel);
/* The same under the name `sem`. */
int command_sem(size_t count, char *const *argv);
struct options;
int command_run_quietly(struct options *options);
/* As `muster run`, for options that were parsed from these words. It frees them. */
int command_run_parsed(struct options *options, size_t count, char *const *argv);
int command_exec(size_t count, char *const *argv);
int command_drive(size_t count, char *const *argv);
int command_status(size_t count, char *const *argv);
int command_tasks(size_t count, char *const *argv);
int command_set(size_t count, char *const *argv);
int command_submit(size_t count, char *const *argv);
int command_job(size_t count, char *const *argv);
/* Whether submit has been given --job, and so is command_submit_job(). */
bool command_submits_job(size_t count, char *const *argv);
int command_submit_job(size_t count, char *const *argv);
int command_add(size_t count, char *const *argv);
int command_close(size_t count, char *const *argv);
int command_wait(size_t count, char *const *argv);
int command_output(size_t count, char *const *argv);
int command_fetch(size_t count, char *const *argv);
int command_why(size_t count, char *const *argv);
int command_usage(size_t count, char *const *argv);
int command_top(size_t count, char *const *argv);
int command_web(size_t count, char *const *argv);
int command_report(size_t count, char *const *argv);
int command_cancel(size_t count, char *const *argv);
int command_pause(size_t count, char *const *argv);
int command_resume(size_t count, char *const *argv);
int command_retry(size_t count, char *const *argv);
int command_remove(size_t count, char *const *argv);
int command_backup(size_t count, char *const *argv);
int command_restore(size_t count, char *const *argv);
int command_redirect(size_t count, char *const *argv);
int command_invite(size_t count, char *const *argv);
int command_login(size_t count, char *const *argv);
int command_nodes(size_t count, char *const *argv);
int command_users(size_t count, char *const *argv);
int command_each(size_t count, char *const *argv);
int command_lock(size_t count, char *const *argv);
int command_value(size_t count, char *const *argv);
int command_service(size_t count, char *const *argv);
int command_drain(size_t count, char *const *argv);
int command_revoke(size_t count, char *const *argv);
int command_serve(size_t count, char *const *argv);
int command_join(size_t count, char *const *argv);
int command_owner(size_t count, char *const *argv);
int command_autostart(size_t count, char *const *argv);
int command_agent(size_t count, char *const *argv);
int command_up(size_t count, char *const *argv);
int command_down(size_t count, char *const *argv);
int command_remote(size_t count, char *const *argv);
int command_embedded(size_t count, char *const *argv);
int command_sim(size_t count, char *const *argv);
