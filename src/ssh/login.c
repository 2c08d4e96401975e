#include "ssh/login.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FILE_MAX_BYTES = 4 << 20 };

#define BLANKS " \t\r"
#define DIGITS "0123456789"

static char *trimmed(const char *text, size_t size)
{
    for (; size && isspace((unsigned char)*text); size--)
        text++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return alloc_bytes(text, size);
}

static bool read_number(const char *text, size_t size, uint64_t max, uint64_t *number)
{
    char *digits = alloc_bytes(text, size);
    struct error unused;
    const bool valid = units_count(digits, max, number, &unused) && *number > 0;
    free(digits);
    return valid;
}

static bool take_cpus(const char **text, struct login *login, struct error *error)
{
    const size_t digits = strspn(*text, DIGITS);
    if ((*text)[digits] != '/')
        return true;
    uint64_t cpus = 0;
    if (digits && !read_number(*text, digits, LOGIN_MAX_CPUS, &cpus))
        return fail(error, "the number of cores must be 1 to %d", LOGIN_MAX_CPUS);
    login->cpus = (uint32_t)cpus;
    /* "//bin/ssh host" has an empty count, and "/bin/ssh host" has none. */
    if (digits || (*text)[1] == '/')
        *text += digits + 1;
    return true;
}

/* What stands before the port, or else the end. An IPv6 address has its port after p or #. */
static const char *find_port(const char *host)
{
    const char *colon = strchr(host, ':');
    if (*host == '[' && strchr(host, ']'))
        return strchr(host, ']') + 1;
    if (!colon || colon == strrchr(host, ':'))
        return strchrnul(host, ':');
    return host + strcspn(host, strchr(host, '%') ? "#" : "p#");
}

static bool read_destination(struct login *login, struct error *error)
{
    const char *name = login->name;
    const char *at = strrchr(name, '@');
    const char *host = at ? at + 1 : name;
    const int user_size = (int)(host - name);
    const char *mark = find_port(host);
    uint64_t port = 0;
    if (*mark && !read_number(mark + 1, strlen(mark + 1), UINT16_MAX, &port))
        return fail(error, "the port must be 1 to %d", UINT16_MAX);
    login->port = (uint16_t)port;
    if (*host == '[' && mark[-1] == ']')
        host++, mark--;
    if (mark == host)
        return fail(error, "it names no host");
    if (*name == '-' || *host == '-')
        return fail(error, "a host or user cannot start with '-'");
    login->destination = alloc_format("%.*s%.*s", user_size, name, (int)(mark - host), host);
    return true;
}

static bool parse(struct login *login, const char *text, const char *ssh, struct error *error)
{
    const char *groups = text + (*text == '@');
    const int groups_size = *text == '@' ? (int)strcspn(groups, "/") : 0;
    text = groups + groups_size + (*text == '@');
    if (!take_cpus(&text, login, error))
        return false;
    const char *name = text + strlen(text);
    while (name > text && !strchr(BLANKS, name[-1]))
        name--;
    login->name = alloc_string(name);
    login->groups = alloc_format("+%.*s%s%s+", groups_size, groups, groups_size ? "+" : "", name);
    if (strcmp(text, ":") == 0)
        return true;
    const char *usual = getenv("PARALLEL_SSH");
    if (!ssh)
        ssh = usual && *usual ? usual : "ssh";
    login->program = name > text ? trimmed(text, (size_t)(name - text)) : alloc_string(ssh);
    return read_destination(login, error);
}

static void login_free(struct login *login)
{
    free(login->name);
    free(login->groups);
    free(login->program);
    free(login->destination);
}

bool login_equal(const struct login *one, const struct login *other)
{
    return strcmp(one->name, other->name) == 0 &&
           (!one->program || !other->program || strcmp(one->program, other->program) == 0);
}

void login_add_groups(const struct login *login, struct words *names)
{
    for (const char *at = login->groups + 1; *at; at += strcspn(at, "+") + 1) {
        char *name = alloc_bytes(at, strcspn(at, "+"));
        if (*name && !words_contain(names, name))
            words_add(names, name);
        free(name);
    }
}

static bool has_password(const char *text)
{
    const char *at = strrchr(text, '@');
    if (!at || at[strcspn(at, BLANKS)])
        return false;
    while (at > text && !strchr(BLANKS ":", at[-1]))
        at--;
    return at > text && at[-1] == ':';
}

bool logins_add(struct logins *logins, const char *text, const char *ssh, struct error *error)
{
    if (strlen(text) > LOGIN_MAX_BYTES)
        return fail(error, "a login is longer than %d bytes", LOGIN_MAX_BYTES);
    if (has_password(text))
        return fail(error, "a password in a login is not supported; use a key, or type it when "
                           "ssh asks");
    if (*text == '@' && !strchr(text, '/')) {
        for (; *text; text += 1 + strcspn(text + 1, "+"))
            words_adopt(&logins->wanted_groups,
                        alloc_format("+%.*s+", (int)strcspn(text + 1, "+"), text + 1));
        return true;
    }
    struct login login = {0};
    bool valid = parse(&login, text, ssh, error) ||
                 fail_wrap(error, "bad login '%.200s': %s", text, error->text);
    bool is_new = valid;
    for (size_t i = 0; is_new && i < logins->count; i++)
        is_new = !login_equal(&login, &logins->items[i]);
    if (is_new && logins->count == LOGIN_MAX_COUNT)
        valid = fail(error, "there are more than %d hosts", LOGIN_MAX_COUNT);
    if (valid && is_new) {
        logins->items = alloc_resize(logins->items, logins->count + 1, sizeof login);
        logins->items[logins->count++] = login;
    } else {
        login_free(&login);
    }
    return valid;
}

static char *locate(const char *name)
{
    const char *home = getenv("HOME");
    if (strcmp(name, "-") == 0)
        return alloc_string("/dev/stdin");
    if (strcmp(name, ".") == 0)
        return alloc_string("/etc/parallel/sshloginfile");
    const bool usual = strcmp(name, "..") == 0;
    char *kept = alloc_format("%s/.parallel/%s", home ? home : "", usual ? "sshloginfile" : name);
    if (usual || (access(name, F_OK) != 0 && access(kept, F_OK) == 0))
        return kept;
    free(kept);
    return alloc_string(name);
}

/* A comment starts at a # that begins the line or follows a blank. */
static size_t size_before_comment(const char *line, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (line[i] == '#' && (i == 0 || strchr(BLANKS, line[i - 1])))
            return i;
    return size;
}

static bool add_trimmed(struct logins *logins, const char *text, size_t size, const char *ssh,
                        struct error *error)
{
    char *login = trimmed(text, size);
    const bool valid = !*login || logins_add(logins, login, ssh, error);
    free(login);
    return valid;
}

static bool add_file(struct logins *logins, const char *name, const char *ssh, struct error *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char *path = locate(name);
    struct buffer text = {0};
    bool valid = file_read_all(path, FILE_MAX_BYTES, &text) ||
                 fail_errno(error, "cannot read the hosts in %s", path);
    const char *line = buffer_text(&text);
    if (valid && strlen(line) != text.size)
        valid = fail(error, "%s holds a NUL byte, so it is no list of hosts", path);
    if (text_begins(line, byte_order_mark))
        line += strlen(byte_order_mark);
    for (size_t number = 1; valid && *line; number++) {
        const size_t size = strcspn(line, "\n");
        valid = add_trimmed(logins, line, size_before_comment(line, size), ssh, error) ||
                fail_wrap(error, "%s, line %zu: %s", path, number, error->text);
        line += size + (line[size] == '\n');
    }
    buffer_free(&text);
    free(path);
    return valid;
}

/* Commas and newlines part the logins; "\," and ",," stand for a comma. */
static bool add_list(struct logins *logins, const char *list, const char *ssh, struct error *error)
{
    struct buffer item = {0};
    bool valid = true;
    do {
        buffer_clear(&item);
        for (; *list; list++) {
            if ((*list == '\\' || *list == ',') && list[1] == ',')
                list++;
            else if (*list == ',' || *list == '\n')
                break;
            buffer_add_byte(&item, *list);
        }
        const char *text = buffer_text(&item);
        valid = strcmp(text, "..") == 0 || strcmp(text, "-") == 0
                    ? add_file(logins, text, ssh, error)
                    : add_trimmed(logins, text, item.size, ssh, error);
    } while (valid && *list++);
    buffer_free(&item);
    return valid;
}

static bool is_wanted(const struct logins *logins, const struct login *login)
{
    for (size_t i = 0; i < logins->wanted_groups.count; i++)
        if (strstr(login->groups, logins->wanted_groups.items[i]))
            return true;
    return logins->wanted_groups.count == 0;
}

static void copy_login(struct logins *logins, const struct login *login)
{
    struct login *copy = logins->items = alloc_zeroed(logins->count = 1, sizeof *copy);
    *copy = *login;
    char **const texts[] = {&copy->name, &copy->program, &copy->destination, &copy->groups};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? alloc_string(*texts[i]) : NULL;
}

bool logins_read(struct logins *logins, const struct login_options *options, struct error *error)
{
    if (options->only) {
        copy_login(logins, options->only);
        return true;
    }
    for (size_t i = 0; i < options->lists.count; i++)
        if (!add_list(logins, options->lists.items[i], options->ssh, error))
            return false;
    for (size_t i = 0; i < options->files.count; i++)
        if (!add_file(logins, options->files.items[i], options->ssh, error))
            return false;
    const size_t count = logins->count;
    logins->count = 0;
    for (size_t i = 0; i < count; i++) {
        logins->items[i].delay_ms = options->delay_ms;
        if (is_wanted(logins, &logins->items[i]))
            logins->items[logins->count++] = logins->items[i];
        else
            login_free(&logins->items[i]);
    }
    return logins->count ||
           fail(error, logins->wanted_groups.count ? "no host is in a group that -S @GROUP names"
                                                   : "the list of hosts is empty");
}

void logins_free(struct logins *logins)
{
    for (size_t i = 0; i < logins->count; i++)
        login_free(&logins->items[i]);
    free(logins->items);
    words_free(&logins->wanted_groups);
    *logins = (struct logins){0};
}

void login_options_free(struct login_options *options)
{
    words_free(&options->lists);
    words_free(&options->files);
}
