#include "input/perl/rules.h"

#include "base/buffer.h"
#include "base/text.h"
#include "input/sources/pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\n"

struct rule {
    size_t tag_size;
    const char *code;
    /* In both, the first group is the position. The second is NULL unless the tag begins with {. */
    struct pattern *patterns[2];
};

struct rewriter {
    struct rule *rules; /* the longest tag comes first, and of two alike the later */
    size_t count;
    char *open, *close;
};

/* What a tag has in parentheses is a regular expression, and the rest is literal. */
static struct pattern *compile_tag(const char *start, const char *tag, size_t size,
                                   struct error *error)
{
    struct buffer text = {0};
    buffer_add_text(&text, start);
    for (size_t at = 0, depth = 0; at < size; at++) {
        depth += tag[at] == '(' && memchr(tag + at, ')', size - at);
        if (!depth && ispunct((unsigned char)tag[at]))
            buffer_add_byte(&text, '\\');
        buffer_add_byte(&text, tag[at]);
        if (depth && tag[at] == '\\' && at + 1 < size)
            buffer_add_byte(&text, tag[++at]);
        else if (depth && tag[at] == ')')
            depth--;
    }
    struct pattern *pattern = pattern_compile(buffer_text(&text), "--rpl", error);
    buffer_free(&text);
    return pattern;
}

static bool add_rule(struct rewriter *rewriter, const char *definition, struct error *error)
{
    const size_t size = strcspn(definition, BLANKS);
    if (size == 0)
        return fail(error, "--rpl takes a tag and then Perl, as in '{up} $_=uc'");
    size_t place = rewriter->count++;
    for (; place > 0 && rewriter->rules[place - 1].tag_size <= size; place--)
        rewriter->rules[place] = rewriter->rules[place - 1];
    struct rule *rule = &rewriter->rules[place];
    *rule = (struct rule){size, definition + size + strspn(definition + size, BLANKS), {0}};
    return (rule->patterns[0] = compile_tag("()", definition, size, error)) &&
           (definition[0] != '{' ||
            (rule->patterns[1] = compile_tag("\\{(-?\\d+) *", definition + 1, size - 1, error)));
}

static bool rewriter_open(struct rewriter *rewriter, const struct rules *rules, struct error *error)
{
    const char *parens = rules->parens ? rules->parens : "{==}";
    const size_t half = strlen(parens) / 2;
    *rewriter = (struct rewriter){alloc_zeroed(rules->definitions.count + 1, sizeof(struct rule)),
                                  0, alloc_bytes(parens, half), alloc_string(parens + half)};
    if (half == 0)
        return fail(error, "--parens takes an opening and a closing half, as in ,,,,");
    for (size_t i = 0; i < rules->definitions.count; i++)
        if (!add_rule(rewriter, rules->definitions.items[i], error))
            return false;
    return true;
}

static void rewriter_close(struct rewriter *rewriter)
{
    for (size_t i = 0; i < rewriter->count; i++) {
        pattern_free(rewriter->rules[i].patterns[0]);
        pattern_free(rewriter->rules[i].patterns[1]);
    }
    free(rewriter->rules);
    free(rewriter->open);
    free(rewriter->close);
}

static bool add_expression(struct buffer *result, const char *inside, size_t size,
                           struct error *error)
{
    buffer_format(result, "{=%.*s=}", (int)size, inside);
    return !memmem(inside, size, "=}", 2) ||
           fail(error, "a Perl expression cannot hold =}; write =\\} or = } in `%.*s`", (int)size,
                inside);
}

/* What the tag's groups matched becomes variables, which stand for $$1 and its kin. */
static bool add_match(struct buffer *result, const struct rule *rule, const struct pattern *pattern,
                      const char *text, struct error *error)
{
    struct buffer inside = {0};
    const char *code = rule->code;
    const size_t number = strspn(code, "-0123456789");
    const struct pattern_match position = pattern_group(pattern, 1);
    if (number && strchr(BLANKS, code[number])) {
        buffer_add(&inside, code, number);
        code += number;
    } else {
        buffer_add(&inside, text + position.start, position.end - position.start);
    }
    buffer_add_byte(&inside, ' ');
    for (size_t i = 2; i <= pattern_count_groups(pattern); i++) {
        const struct pattern_match group = pattern_group(pattern, i);
        buffer_format(&inside, "my $group_%zu = '", i - 1);
        for (size_t at = group.start; at < group.end; at++)
            buffer_format(&inside, "%s%c", strchr("\\'", text[at]) ? "\\" : "", text[at]);
        buffer_add_text(&inside, "'; ");
    }
    for (; *code; code++) {
        if (text_begins(code, "$$") && isdigit((unsigned char)code[2]))
            buffer_format(&inside, "${group_%c}", *(code += 2));
        else
            buffer_add_byte(&inside, *code);
    }
    buffer_add_byte(&inside, ' ');
    const bool added = add_expression(result, inside.data, inside.size, error);
    buffer_free(&inside);
    return added;
}

/* Rewrites what begins at *at, which is at least a byte. */
static bool rewrite_next(const struct rewriter *rewriter, const char *text, size_t size, size_t *at,
                         struct buffer *result, struct error *error)
{
    const char *here = text + *at;
    const char *inside = text_begins(here, rewriter->open) ? here + strlen(rewriter->open) : NULL;
    const char *end = inside ? strstr(inside, rewriter->close) : NULL;
    if (end) {
        *at = (size_t)(end - text) + strlen(rewriter->close);
        return add_expression(result, inside, (size_t)(end - inside), error);
    }
    if (text_begins(here, "{=") && strstr(here + 2, "=}"))
        return fail(error, "with --parens, {= =} cannot stand for itself");
    for (size_t i = 0; i < 2 * rewriter->count; i++) {
        const struct rule *rule = &rewriter->rules[i / 2];
        struct pattern *pattern = rule->patterns[i % 2];
        struct pattern_match match;
        const enum pattern_result found =
            pattern ? pattern_find(pattern, text, size, *at, PATTERN_ANCHORED | PATTERN_ADVANCING,
                                   &match, error)
                    : PATTERN_MISSING;
        if (found == PATTERN_MISSING)
            continue;
        *at = match.end;
        return found == PATTERN_FOUND && add_match(result, rule, pattern, text, error);
    }
    buffer_add_byte(result, text[(*at)++]);
    return true;
}

static char *rewrite(const struct rewriter *rewriter, const char *text, struct error *error)
{
    struct buffer result = {0};
    for (size_t at = 0, size = strlen(text); at < size;) {
        if (!rewrite_next(rewriter, text, size, &at, &result, error)) {
            buffer_free(&result);
            return NULL;
        }
    }
    return buffer_take(&result);
}

char *rules_rewrite(const struct rules *rules, const char *text, struct error *error)
{
    struct rewriter rewriter;
    char *result = rewriter_open(&rewriter, rules, error) ? rewrite(&rewriter, text, error) : NULL;
    rewriter_close(&rewriter);
    return result;
}

static bool ends_open(const struct rewriter *rewriter, const char *text)
{
    for (; (text = strstr(text, rewriter->open)); text += strlen(rewriter->close))
        if (!(text = strstr(text + strlen(rewriter->open), rewriter->close)))
            return true;
    return false;
}

bool rules_rewrite_words(const struct rules *rules, struct words *words, struct error *error)
{
    struct rewriter rewriter;
    struct words rewritten = {0};
    bool valid = rewriter_open(&rewriter, rules, error);
    size_t last_close = 0;
    for (size_t i = 0; valid && i < words->count; i++)
        if (strstr(words->items[i], rewriter.close))
            last_close = i;
    for (size_t i = 0; valid && i < words->count; i++) {
        struct buffer word = {0};
        buffer_add_text(&word, words->items[i]);
        while (i < last_close && ends_open(&rewriter, buffer_text(&word)))
            buffer_format(&word, " %s", words->items[++i]);
        char *result = rewrite(&rewriter, buffer_text(&word), error);
        valid = result != NULL;
        if (valid)
            words_adopt(&rewritten, result);
        buffer_free(&word);
    }
    rewriter_close(&rewriter);
    words_free(words);
    *words = rewritten;
    return valid;
}
