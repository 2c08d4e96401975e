#include "input/template/edit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum edit_kind {
    EDIT_PATH,
    EDIT_BASE,
    EDIT_DIRECTORY,
    EDIT_BEFORE_SLASH,
    EDIT_EXTENSIONS,
    EDIT_DEFAULT,
    EDIT_SLICE,
    EDIT_REMOVE,
    EDIT_REPLACE,
    EDIT_UPPER,
    EDIT_LOWER,
};

struct edit {
    enum edit_kind kind;
    unsigned extensions; /* to drop, or with EDIT_EXTENSIONS to keep */
    size_t offset;
    size_t size;
    pcre2_code *pattern;
    bool every_match;
    char *text; /* the default, or the replacement */
};

static const struct path_form {
    const char *spelling;
    enum edit_kind kind;
    unsigned extensions;
    bool needs_plus;
} path_forms[] = {
    {"", EDIT_PATH, 0, false},          {".", EDIT_PATH, 1, false},
    {"/", EDIT_BASE, 0, false},         {"/.", EDIT_BASE, 1, false},
    {"//", EDIT_DIRECTORY, 0, false},   {"..", EDIT_PATH, 2, true},
    {"...", EDIT_PATH, 3, true},        {"/..", EDIT_BASE, 2, true},
    {"/...", EDIT_BASE, 3, true},       {"+/", EDIT_BEFORE_SLASH, 0, true},
    {"+.", EDIT_EXTENSIONS, 1, true},   {"+..", EDIT_EXTENSIONS, 2, true},
    {"+...", EDIT_EXTENSIONS, 3, true},
};

/* The first prefix that fits is taken. */
static const struct pattern_form {
    const char *prefix;
    const char *before; /* these two go around the user's pattern */
    const char *after;
    enum edit_kind kind;
    bool every_match;
} pattern_forms[] = {
    {"##", "^", "", EDIT_REMOVE, false},  {"#", "(?U)^", "", EDIT_REMOVE, false},
    {"%%", "", "$", EDIT_REMOVE, false},  {"%", "^(?s:.*)\\K", "$", EDIT_REMOVE, false},
    {"//", "", "", EDIT_REPLACE, true},   {"/#", "^", "", EDIT_REPLACE, false},
    {"/%", "", "$", EDIT_REPLACE, false}, {"/", "", "", EDIT_REPLACE, false},
    {"^^", "", "", EDIT_UPPER, true},     {"^", "^", "", EDIT_UPPER, false},
    {",,", "", "", EDIT_LOWER, true},     {",", "^", "", EDIT_LOWER, false},
};

static struct edit *edit_new(struct edit contents)
{
    struct edit *edit = alloc_zeroed(1, sizeof *edit);
    *edit = contents;
    return edit;
}

static struct edit *parse_path(const char *spelling, bool plus)
{
    for (size_t i = 0; i < COUNT_OF(path_forms); i++) {
        const struct path_form *form = &path_forms[i];
        if (strcmp(spelling, form->spelling) == 0 && (plus || !form->needs_plus))
            return edit_new((struct edit){.kind = form->kind, .extensions = form->extensions});
    }
    return NULL;
}

/* Takes ":NUMBER" off the front, if it is there. */
static bool take_number(const char **at, size_t *number)
{
    if ((*at)[0] != ':' || !isdigit((unsigned char)(*at)[1]))
        return false;
    char *end;
    *number = strtoul(*at + 1, &end, 10);
    *at = end;
    return true;
}

static struct edit *parse_colon(const char *spelling)
{
    if (strncmp(spelling, ":-", 2) == 0 && spelling[2])
        return edit_new((struct edit){.kind = EDIT_DEFAULT, .text = alloc_string(spelling + 2)});
    struct edit slice = {.kind = EDIT_SLICE, .size = SIZE_MAX};
    if (take_number(&spelling, &slice.offset))
        take_number(&spelling, &slice.size);
    return *spelling ? NULL : edit_new(slice);
}

static bool parse_pattern(const struct pattern_form *form, const char *rest, struct edit **edit,
                          struct error *error)
{
    const bool replaces = form->kind == EDIT_REPLACE;
    const size_t size = strcspn(rest, replaces ? "/" : "");
    /* As in GNU parallel, {^^}, {,,} and {%%} leave the value as it is. */
    if (size == 0 && !replaces && form->prefix[1] && form->prefix[0] != '#')
        *edit = edit_new((struct edit){.kind = EDIT_SLICE, .size = SIZE_MAX});
    if (size == 0 || (replaces && rest[size] != '/'))
        return true;
    char *source = alloc_format("%s(?:%.*s)%s", form->before, (int)size, rest, form->after);
    int code;
    size_t offset;
    pcre2_code *pattern =
        pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    free(source);
    if (!pattern) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(code, reason, sizeof reason);
        return fail(error, "bad pattern in {%s%s}: %s", form->prefix, rest, (char *)reason);
    }
    *edit = edit_new((struct edit){.kind = form->kind,
                                   .pattern = pattern,
                                   .every_match = form->every_match,
                                   .text = alloc_string(replaces ? rest + size + 1 : "")});
    return true;
}

bool edit_parse(const char *spelling, bool plus, struct edit **edit, struct error *error)
{
    *edit = parse_path(spelling, plus);
    if (*edit || !plus)
        return true;
    if (spelling[0] == ':')
        *edit = parse_colon(spelling);
    for (size_t i = 0; i < COUNT_OF(pattern_forms); i++) {
        const size_t size = strlen(pattern_forms[i].prefix);
        if (strncmp(spelling, pattern_forms[i].prefix, size) == 0)
            return parse_pattern(&pattern_forms[i], spelling + size, edit, error);
    }
    return true;
}

/* Where the last count extensions begin; the end of path if it has fewer. */
static size_t find_extensions(const char *path, unsigned count)
{
    const size_t size = strlen(path);
    for (size_t at = size; count > 0 && at > 0 && path[at - 1] != '/'; at--) {
        if (path[at - 1] == '.' && --count == 0)
            return at - 1;
    }
    return size;
}

static void add_directory(const char *path, struct buffer *text)
{
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/')
        size--;
    while (size > 0 && path[size - 1] != '/')
        size--;
    while (size > 1 && path[size - 1] == '/')
        size--;
    buffer_add(text, size ? path : ".", size ? size : 1);
}

static void add_match(const struct edit *edit, const char *match, size_t size, struct buffer *text)
{
    buffer_add_text(text, edit->text);
    if (edit->kind != EDIT_UPPER && edit->kind != EDIT_LOWER)
        return;
    for (size_t i = 0; i < size; i++) {
        const int byte = (unsigned char)match[i];
        buffer_add_byte(text, (char)(edit->kind == EDIT_UPPER ? toupper(byte) : tolower(byte)));
    }
}

static bool apply_pattern(const struct edit *edit, const char *value, struct buffer *text)
{
    pcre2_match_data *match = alloc_check(pcre2_match_data_create(1, NULL));
    const size_t size = strlen(value);
    size_t done = 0;
    uint32_t options = 0;
    int result;
    do {
        result = pcre2_match(edit->pattern, (PCRE2_SPTR)value, size, done, options, match, NULL);
        if (result < 0)
            break;
        const size_t *span = pcre2_get_ovector_pointer(match);
        buffer_add(text, value + done, span[0] - done);
        add_match(edit, value + span[0], span[1] - span[0], text);
        done = span[1];
        options = span[0] == span[1] ? PCRE2_NOTEMPTY_ATSTART : 0;
    } while (edit->every_match);
    buffer_add_text(text, value + done);
    pcre2_match_data_free(match);
    return result >= PCRE2_ERROR_NOMATCH;
}

bool edit_apply(const struct edit *edit, const char *value, struct buffer *text)
{
    const char *slash = strrchr(value, '/');
    switch (edit->kind) {
    case EDIT_PATH:
    case EDIT_BASE:
        if (slash && edit->kind == EDIT_BASE)
            value = slash + 1;
        buffer_add(text, value, find_extensions(value, edit->extensions));
        return true;
    case EDIT_DIRECTORY:
        add_directory(value, text);
        return true;
    case EDIT_BEFORE_SLASH:
        buffer_add(text, value, slash ? (size_t)(slash - value) : 0);
        return true;
    case EDIT_EXTENSIONS:
        /* GNU parallel's {+.} looks for its dot past slashes too. */
        value = edit->extensions == 1 && strchr(value, '.')
                    ? strrchr(value, '.')
                    : value + find_extensions(value, edit->extensions);
        buffer_add_text(text, *value ? value + 1 : value);
        return true;
    case EDIT_DEFAULT: /* GNU parallel takes 0 for empty too */
        buffer_add_text(text, *value && strcmp(value, "0") != 0 ? value : edit->text);
        return true;
    case EDIT_SLICE:
        value += strnlen(value, edit->offset);
        buffer_add(text, value, strnlen(value, edit->size));
        return true;
    default:
        return apply_pattern(edit, value, text);
    }
}

void edit_free(struct edit *edit)
{
    if (!edit)
        return;
    pcre2_code_free(edit->pattern);
    free(edit->text);
    free(edit);
}
