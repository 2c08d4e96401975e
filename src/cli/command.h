/* The commands of the program, and what they share. */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

#include <stdbool.h>

enum { COMMAND_FAILED = 255 };

/* Under the name `parallel`, nothing is printed unasked. */
int command_run(size_t count, char *const *argv, bool as_parallel);
struct options;
int command_run_quietly(struct options *options);
int command_drive(size_t count, char *const *argv);
int command_status(size_t count, char *const *argv);
int command_submit(size_t count, char *const *argv);
int command_job(size_t count, char *const *argv);
/* Whether submit has been given --job, and so is command_submit_job(). */
bool command_submits_job(size_t count, char *const *argv);
int command_submit_job(size_t count, char *const *argv);
int command_wait(size_t count, char *const *argv);
int command_output(size_t count, char *const *argv);
int command_fetch(size_t count, char *const *argv);
int command_why(size_t count, char *const *argv);
int command_top(size_t count, char *const *argv);
int command_web(size_t count, char *const *argv);
int command_report(size_t count, char *const *argv);
int command_cancel(size_t count, char *const *argv);
int command_pause(size_t count, char *const *argv);
int command_resume(size_t count, char *const *argv);
int command_retry(size_t count, char *const *argv);
int command_remove(size_t count, char *const *argv);
int command_invite(size_t count, char *const *argv);
int command_login(size_t count, char *const *argv);
int command_nodes(size_t count, char *const *argv);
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
int command_enlist(size_t count, char *const *argv);
int command_sim(size_t count, char *const *argv);

/* Writes "muster: ", the message and a newline to standard error. */
void command_say(const char *format, ...) PRINTF_LIKE(1);
void command_say_each(const struct words *lines);
/* Writes and frees text. Returns the exit status. */
int command_print(struct buffer *text);
int command_print_format(const char *format, ...) PRINTF_LIKE(1);
/* Says the error, and returns COMMAND_FAILED. */
int command_fail(const struct error *error);
