/* `muster users` lists who may log in to the pool. */
#include "base/console.h"
#include "base/text.h"
#include "cli/command.h"
#include "client/output/json.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const struct flags_help help = {
    .synopsis = "muster users [--json]",
    .description = "Lists each login of the pool, with its role and the name that owns its jobs. "
                   "`muster invite` adds one, and `muster revoke` takes it away.",
    .epilogue = "Example: muster users"};

static bool add_page(void *logins, const Wire__Response *page, struct error *error)
{
    (void)error;
    for (size_t i = 0; i < page->n_logins; i++)
        if (page->logins[i]->role <= WIRE__ROLE__ROLE_USER)
            deque_push_back(logins, proto_copy(page->logins[i]));
    return true;
}

static const char *role_of(const Wire__LoginView *login)
{
    return link_role_name((enum link_role)login->role);
}

static void add_json(const struct deque *logins, struct buffer *text)
{
    json_t *list = json_array();
    for (size_t i = 0; i < logins->count; i++) {
        const Wire__LoginView *login = deque_at(logins, i);
        json_array_append_new(list, json_pack("{so ss so?}", "name", json_of_bytes(login->owner),
                                              "role", role_of(login), "login",
                                              login->name[0] ? json_of_bytes(login->name) : NULL));
    }
    json_add_line(list, text);
}

static void add_table(const struct deque *logins, struct buffer *text)
{
    int width = (int)strlen("NAME");
    for (size_t i = 0; i < logins->count; i++)
        width = MAX(width, (int)strlen(((const Wire__LoginView *)deque_at(logins, i))->owner));
    buffer_format(text, "%-*s  %-5s  %s\n", width, "NAME", "ROLE", "LOGIN");
    for (size_t i = 0; i < logins->count; i++) {
        const Wire__LoginView *login = deque_at(logins, i);
        char *row = alloc_format("%-*s  %-5s  %s", width, login->owner, role_of(login),
                                 login->name[0] ? login->name : "(the coordinator's home)");
        text_add_printable(text, row, SIZE_MAX);
        buffer_add_byte(text, '\n');
        free(row);
    }
}

int command_users(size_t count, char *const *argv)
{
    bool json = false;
    struct flags flags = {"users", .help = &help,
                          .list = (const struct flag[]){
                              {"--json", NULL, "print JSON", .given = &json},
                              {0},
                          }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    struct deque logins = {0};
    struct buffer text = {0};
    struct error error;
    const bool listed = session_browse_once(WIRE__REQUEST__KIND__LOGINS, add_page, &logins, &error);
    if (listed)
        (json ? add_json : add_table)(&logins, &text);
    deque_free(&logins, proto_free);
    return listed ? console_print(&text) : console_fail(&error);
}
