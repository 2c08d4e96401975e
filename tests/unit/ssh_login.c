#include "unit.h"

#include "base/buffer.h"
#include "ssh/login.h"

#include <stdlib.h>
#include <string.h>

/* Each login as CPUS|PROGRAM|DESTINATION|PORT, or else the error. */
static void describe(const char *list, struct buffer *text)
{
    struct login_options options = {.ssh = "ssh"};
    struct logins logins = {0};
    struct error error;
    words_add(&options.lists, list);
    const bool valid = logins_read(&logins, &options, &error);
    buffer_add_text(text, valid ? "" : error.text);
    for (size_t i = 0; valid && i < logins.count; i++) {
        const struct login *login = &logins.items[i];
        buffer_format(text, "%s%u|%s|%s|%u", i ? " + " : "", login->cpus,
                      login->program ? login->program : "",
                      login->destination ? login->destination : "", login->port);
    }
    logins_free(&logins);
    login_options_free(&options);
}

static void reads_every_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a,4/me@b, :", "0|ssh|a|0 + 4|ssh|me@b|0 + 0|||0"},
        {"a\nb,a,", "0|ssh|a|0 + 0|ssh|b|0"},
        {"16/:", "16|||0"},
        {"@x/a,@x+y/4/b,@z/c,d,@y+d", "4|ssh|b|0 + 0|ssh|d|0"},
        {"me@example.org@pc:2222", "0|ssh|me@example.org@pc|2222"},
        {"10.0.0.1", "0|ssh|10.0.0.1|0"},
        {"::1,::1p22,::1#23,me@[::1]:24,[::2]",
         "0|ssh|::1|0 + 0|ssh|::1|22 + 0|ssh|::1|23 + 0|ssh|me@::1|24 + 0|ssh|::2|0"},
        {"fe80::1%enp1s0", "0|ssh|fe80::1%enp1s0|0"},
        {"2/ssh -p 22  a,ssh -p 23 a", "2|ssh -p 22|a|0 + 0|ssh -p 23|a|0"},
        {"//bin/rsh a,6//bin/rsh b,/bin/rsh c", "0|/bin/rsh|a|0 + 6|/bin/rsh|b|0 + 0|/bin/rsh|c|0"},
        {"ssh -J x,,y\\,me@z:22 a", "0|ssh -J x,y,me@z:22|a|0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        describe(cases[i][0], &text);
        assert_string_equal(buffer_text(&text), cases[i][1]);
        buffer_free(&text);
    }
}

static void names_each_mistake(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "empty"},
        {"-v", "start with '-'"},
        {"ssh -v", "start with '-'"},
        {"me@-v", "with '-'"},
        {"[-v]:22", "with '-'"},
        {"0/a", "cores"},
        {"4/", "no host"},
        {"me@", "no host"},
        {"a:0", "port"},
        {"a:65536", "port"},
        {"a:ssh", "port"},
        {"[]", "no host"},
        {"@group/a,@other", "no host is in a group"},
        {"me:secret@a", "password"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        describe(cases[i][0], &text);
        assert_non_null(strstr(buffer_text(&text), cases[i][1]));
        assert_null(strstr(text.data, "secret"));
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_every_form),
                                       cmocka_unit_test(names_each_mistake)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
