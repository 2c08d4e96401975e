/* `muster why` prints the coordinator's reasons that a job's tasks are waiting. */
#include "base/console.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/job_operand.h"
#include "client/output/json.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "wire/proto.h"
#include <inttypes.h>

static const struct flags_help help = {.synopsis = "muster why JOB [--json]",
                                       .description = "Gives each reason that a job's tasks wait.",
                                       .epilogue = "Example: muster why 12"};

static json_t *as_json(const Wire__Response *response)
{
    return json_pack("{so ss sb so}", "id", json_sprintf("%" PRIu64, response->jobs[0]->id),
                     "state", pool_job_state(response->jobs[0]), "hopeless", response->hopeless,
                     "reasons", json_of_list(response->reasons, response->n_reasons));
}

static void add_lines(const Wire__Response *response, struct buffer *text)
{
    if (response->n_reasons == 0)
        buffer_format(text, "nothing waits: the job's state is %s\n",
                      pool_job_state(response->jobs[0]));
    for (size_t i = 0; i < response->n_reasons; i++) {
        text_add_printable(text, response->reasons[i], SIZE_MAX);
        buffer_add_byte(text, '\n');
    }
}

int command_why(size_t count, char *const *argv)
{
    bool json = false;
    struct flags flags = {"why", .help = &help,
                          .list = (const struct flag[]){
                              {"--json", NULL, "print JSON", .given = &json},
                              {0},
                          }};
    Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, 0);
    if (!job_operand_parse(&flags, count, argv, &request.job))
        return flags.status;
    struct error error;
    Wire__Response *response = session_ask_once(&request, &error);
    if (!response)
        return console_fail(&error);
    if (response->jobs[0]->hidden) {
        console_say("you may not read job %" PRIu64 ", which is not yours", request.job);
        proto_free(response);
        return CONSOLE_FAILED;
    }
    struct buffer text = {0};
    if (json)
        json_add_line(as_json(response), &text);
    else
        add_lines(response, &text);
    proto_free(response);
    return console_print(&text);
}
