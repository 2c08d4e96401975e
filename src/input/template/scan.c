#include "input/template/role.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-no-recursion): the grammar nests, and SCAN_MAX_DEPTH bounds it. */

enum { MAX_DOCUMENTS = 16 }; /* begun on one line; bash has the same limit */

struct here_document {
    struct buffer delimiter;
    bool quoted;
    bool strips_tabs;
    enum role role;
};

/* A word of a command, with its text as the program gets it. That lacks expansions, and the values
 * that are data whatever the program does. */
struct word {
    enum role role;
    struct scan_source text;
};

static void scan_commands(struct scan *scan, int closer);
static bool scan_expansion(struct scan *scan, bool quoted);

static void scan_nested(struct scan *scan, struct scan_source *source, int closer)
{
    const struct scan outer = scan_enter(scan);
    scan->source = source;
    scan->plain_only = scan->quoted = false;
    scan_commands(scan, closer);
    scan_leave(scan, &outer);
}

static bool is_one_word(const struct scan_source *content)
{
    for (size_t i = 0; i < content->count; i++) {
        if (scan_is_among(content->cells[i]->byte, " \t\n;&|<>()`"))
            return false;
    }
    return true;
}

/* Quotes the values of a text once more, for the shell that is, or might be, given it. */
static void protect_for_nested_shell(struct scan *scan, struct scan_source *text, enum role role)
{
    const bool is_script = role == ROLE_SCRIPT || role == ROLE_FRAGMENT;
    const enum quote_context_kind bare = is_script              ? QUOTE_CONTEXT_BARE_IF_WORD
                                         : role == ROLE_PRINTED ? QUOTE_CONTEXT_BARE_IF_PHRASE
                                                                : QUOTE_CONTEXT_BARE_IF_PATTERN;
    const bool one_word = is_one_word(text);
    bool has_values = false;
    for (size_t i = 0; i < text->count; i++) {
        struct quote_context *quote_context = text->cells[i]->quote_context;
        has_values |= quote_context != NULL;
        /* GNU parallel's quotes reach the program, except where they cancel single ones. */
        if (quote_context && (one_word || quote_context_has(quote_context, QUOTE_CONTEXT_SINGLE) ||
                              quote_context_has(quote_context, QUOTE_CONTEXT_DOLLAR_SINGLE)))
            quote_context_add(quote_context, bare, QUOTE_POSIX, NULL);
    }
    if (!has_values)
        return;
    const struct scan outer = *scan;
    scan->guessing |= !is_script;
    scan->in_script_word = false;
    scan_nested(scan, text, SCAN_END);
    scan_leave(scan, &outer);
}

static void finish_word(struct scan *scan, struct word *word)
{
    /* A script of one word is a command's name, which a value may supply, or an assignment. */
    const bool assigns =
        word->role == ROLE_SCRIPT && scan_sees_assignment(&(struct scan){.source = &word->text});
    if (assigns || word->role == ROLE_FRAGMENT ||
        (word->role != ROLE_DATA && !is_one_word(&word->text)))
        protect_for_nested_shell(scan, &word->text, word->role);
    free(word->text.cells);
    word->text = (struct scan_source){0};
}

/* Takes one character, which a backslash escapes if it is among escapable. */
static void take_escaped(struct scan *scan, const char *escapable, enum quote_context_kind kind,
                         struct scan_source *content)
{
    if (scan_peek(scan, 0) == '\\' && scan_is_among(scan_peek(scan, 1), escapable)) {
        scan_take(scan, NULL);
        scan_take(scan, scan_peek(scan, 0) == '\n' ? NULL : content);
        return;
    }
    const bool expands = kind == QUOTE_CONTEXT_DOUBLE || kind == QUOTE_CONTEXT_DOCUMENT;
    const bool joins_next =
        scan_peek(scan, 0) == '\\' ? *escapable : expands && scan_peek(scan, 0) == '$';
    scan_protect(scan, kind);
    scan_take(scan, content);
    if (joins_next)
        scan_protect(scan, QUOTE_CONTEXT_PLAIN_ONLY);
}

static const char *escapable_in(enum quote_context_kind kind, enum quote_dialect dialect)
{
    if (dialect == QUOTE_CSH)
        return "";
    if (kind == QUOTE_CONTEXT_DOUBLE)
        return "\\$`\"\n";
    return kind == QUOTE_CONTEXT_DOLLAR_SINGLE || dialect == QUOTE_FISH ? "\\'\"" : "";
}

/* From just after the opening quote. */
static void scan_string(struct scan *scan, enum quote_context_kind kind, struct word *word)
{
    const struct scan outer = scan_enter(scan);
    scan->quoted = true;
    const int closer = kind == QUOTE_CONTEXT_DOUBLE ? '"' : '\'';
    const char *escapable = escapable_in(kind, scan->source->dialect);
    struct scan_source content = {0};
    while (scan_peek(scan, 0) != SCAN_END && scan_peek(scan, 0) != closer) {
        if (kind != QUOTE_CONTEXT_DOUBLE || !scan_expansion(scan, true))
            take_escaped(scan, escapable, kind, &content);
    }
    const bool keeps_values =
        word->role == ROLE_SCRIPT || word->role == ROLE_FRAGMENT || !is_one_word(&content);
    for (size_t i = 0; i < content.count; i++)
        if (keeps_values || !content.cells[i]->quote_context)
            scan_append(&word->text, content.cells[i]);
    free(content.cells);
    scan_leave(scan, &outer);
    scan_take(scan, NULL);
}

static void scan_backticks(struct scan *scan, bool quoted)
{
    const bool is_posix = scan->source->dialect == QUOTE_POSIX;
    const bool plain_only = scan->plain_only;
    struct scan_source content = {0};
    scan->plain_only = !is_posix;
    while (scan_peek(scan, 0) != SCAN_END && !scan_skip(scan, "`"))
        take_escaped(scan, quoted ? "\\$`\"" : "\\$`", QUOTE_CONTEXT_BACKTICKS, &content);
    scan->plain_only = plain_only;
    scan_nested(scan, &content, SCAN_END);
    free(content.cells);
}

/* Takes the next string, expansion, escape, value or byte of a word. */
static void scan_word_part(struct scan *scan, bool quoted, struct word *word)
{
    if (scan_expansion(scan, quoted))
        return;
    if (scan_skip(scan, "\"")) {
        scan_string(scan, QUOTE_CONTEXT_DOUBLE, word);
    } else if (!quoted && scan_skip(scan, "'")) {
        scan_string(scan, QUOTE_CONTEXT_SINGLE, word);
    } else if (!quoted && scan->source->dialect == QUOTE_POSIX && scan_skip(scan, "$'")) {
        scan_string(scan, QUOTE_CONTEXT_DOLLAR_SINGLE, word);
    } else {
        const bool joins_next =
            scan_skip(scan, "\\") || (scan_peek(scan, 1) == SCAN_VALUE && scan_skip(scan, "$"));
        scan_protect(scan, joins_next ? QUOTE_CONTEXT_PLAIN_ONLY : QUOTE_CONTEXT_WORD);
        scan_take(scan, scan_peek(scan, 0) == SCAN_VALUE ? NULL : &word->text);
    }
}

/* From just after the opening bracket, to just after its partner. */
static void scan_brackets(struct scan *scan, const char *pair, bool quoted, bool plain_only)
{
    const struct scan outer = scan_enter(scan);
    scan->plain_only |= plain_only;
    for (size_t open = 1; open > 0 && scan_peek(scan, 0) != SCAN_END;) {
        open += pair[0] != '{' && scan_peek(scan, 0) == pair[0];
        open -= scan_peek(scan, 0) == pair[1];
        struct word part = {.role = ROLE_UNKNOWN};
        scan_word_part(scan, quoted, &part);
        finish_word(scan, &part);
    }
    scan_leave(scan, &outer);
}

/* From just after the brace. Quotes work in the pattern of ${name%word} anywhere, but in the word
 * of ${name:-word} only outside double quotes. */
static void scan_parameter(struct scan *scan, bool quoted)
{
    const size_t size = scan_measure_name(scan);
    const int sign = scan_peek(scan, size);
    const bool has_pattern = size > 0 && scan_is_among(sign, "#%/") && !scan->in_document;
    const bool has_word = size > 0 && scan_is_among(scan_peek(scan, size + (sign == ':')), "-=+?");
    scan_brackets(scan, "{}", quoted && !has_pattern, !has_pattern && (quoted || !has_word));
}

/* Takes an expansion that has an inside; false if none is next. */
static bool scan_expansion(struct scan *scan, bool quoted)
{
    if (scan->source->dialect != QUOTE_FISH && scan_skip(scan, "`"))
        scan_backticks(scan, quoted);
    else if (scan_sees(scan, "$((") && scan_skip(scan, "$("))
        scan_brackets(scan, "()", false, true);
    else if (scan_skip(scan, "$["))
        scan_brackets(scan, "[]", false, true);
    else if (scan_skip(scan, "$("))
        scan_nested(scan, scan->source, ')');
    else if (scan_skip(scan, "${"))
        scan_parameter(scan, quoted);
    else
        return scan_skip(scan, "$$");
    return true;
}

static void scan_comment(struct scan *scan)
{
    const struct scan outer = scan_enter(scan);
    scan->quoted = true;
    while (scan_peek(scan, 0) != SCAN_END && scan_peek(scan, 0) != '\n') {
        scan_protect(scan, QUOTE_CONTEXT_COMMENT);
        scan_protect(scan, QUOTE_CONTEXT_WORD);
        scan_take(scan, NULL);
    }
    scan_leave(scan, &outer);
}

/* From just after <<. */
static struct here_document scan_delimiter(struct scan *scan)
{
    struct here_document document = {.strips_tabs = scan_skip(scan, "-")};
    while (scan_is_among(scan_peek(scan, 0), " \t"))
        scan_take(scan, NULL);
    int quote = SCAN_END;
    for (int next; (next = scan_peek(scan, 0)) != SCAN_END; scan_take(scan, NULL)) {
        if (quote == SCAN_END && scan_is_among(next, " \t\n;&|<>()"))
            break;
        scan_protect(scan, QUOTE_CONTEXT_PLAIN_ONLY);
        document.quoted |= scan_is_among(next, "'\"\\");
        if (next == quote)
            quote = SCAN_END;
        else if (quote == SCAN_END && scan_is_among(next, "'\""))
            quote = next;
        else if (next != '\\')
            buffer_add_byte(&document.delimiter, (char)(next == SCAN_VALUE ? '?' : next));
    }
    return document;
}

/* Keeps the values of a line from turning it into the delimiter, or adding a line that is. */
static void protect_line(const struct scan_source *line, const char *delimiter)
{
    bool could_match = true;
    for (size_t i = 0; i < line->count && could_match; i++)
        could_match = line->cells[i]->quote_context || strchr(delimiter, line->cells[i]->byte);
    scan_protect_all(line, QUOTE_CONTEXT_ONE_LINE, NULL);
    if (could_match)
        scan_protect_all(
            line, line->count == 1 ? QUOTE_CONTEXT_NOT_DELIMITER : QUOTE_CONTEXT_NOT_IN_DELIMITER,
            delimiter);
}

/* Takes the lines of a here-document, and its delimiter. */
static struct scan_source take_body(struct scan *scan, struct here_document *document)
{
    const char *delimiter = buffer_text(&document->delimiter);
    struct scan_source body = {.dialect = scan->source->dialect};
    while (scan_peek(scan, 0) != SCAN_END) {
        while (document->strips_tabs && scan_peek(scan, 0) == '\t')
            scan_take(scan, NULL);
        const int after = scan_peek(scan, document->delimiter.size);
        if ((after == SCAN_END || after == '\n') && scan_skip(scan, delimiter))
            break;
        struct scan_source line = {.cells = scan->source->cells + scan->source->next};
        for (; scan_peek(scan, 0) != SCAN_END && scan_peek(scan, 0) != '\n'; line.count++)
            scan_take(scan, &body);
        protect_line(&line, delimiter);
        scan_take(scan, &body);
    }
    scan_skip(scan, "\n");
    return body;
}

static void scan_document(struct scan *scan, struct here_document *document)
{
    const struct scan outer = scan_enter(scan);
    struct scan_source body = take_body(scan, document);
    struct scan_source content = {0};
    scan->source = &body;
    scan->quoted = scan->in_document = true;
    while (scan_peek(scan, 0) != SCAN_END) {
        if (document->quoted)
            scan_take(scan, &content);
        else if (!scan_expansion(scan, true))
            take_escaped(scan, "\\$`\n", QUOTE_CONTEXT_DOCUMENT, &content);
    }
    protect_for_nested_shell(scan, &content, document->role);
    free(content.cells);
    free(body.cells);
    scan_leave(scan, &outer);
}

/* What it takes to tell the parenthesis that ends $(...) from the others. */
struct position {
    bool in_word;
    bool in_command;
    size_t open_parentheses;
    size_t open_cases;
};

static void advance(struct position *position, const struct scan *scan, bool is_separator)
{
    static const char *const lead_ins[] = {"do", "then", "else", "elif", "if", "while", "{", "!"};
    const int next = scan_peek(scan, 0);
    if (scan_is_among(next, "\n;&|()")) {
        position->in_command = false;
    } else if (!is_separator && !position->in_word && !position->in_command) {
        position->open_cases += scan_sees_word(scan, "case");
        position->open_cases -= position->open_cases > 0 && scan_sees_word(scan, "esac");
        position->in_command = true;
        for (size_t i = 0; i < COUNT_OF(lead_ins); i++)
            position->in_command &= !scan_sees_word(scan, lead_ins[i]);
    }
    position->open_parentheses += next == '(';
    position->open_parentheses -= next == ')' && position->open_parentheses > 0;
    position->in_word = !is_separator;
}

static void scan_commands(struct scan *scan, int closer)
{
    struct here_document documents[MAX_DOCUMENTS];
    size_t document_count = 0;
    struct position position = {0};
    struct role_state roles = {0};
    struct word word = {0};
    const bool in_script_word = scan->in_script_word;
    for (int next; (next = scan_peek(scan, 0)) != SCAN_END;) {
        if (next == closer && position.open_parentheses == 0 && position.open_cases == 0)
            break;
        if (scan_skip(scan, "\\\n"))
            continue;
        const bool is_separator = scan_is_among(next, " \t\n;&|<>()");
        if (is_separator) {
            finish_word(scan, &word);
            scan->in_script_word = in_script_word;
            role_note_separator(&roles, scan);
        } else if (!position.in_word) {
            word.role = role_of_next_word(&roles, scan);
            role_note_word(&roles, scan);
            scan->in_script_word |= word.role == ROLE_SCRIPT || word.role == ROLE_FRAGMENT;
        }
        if (next == '#' && !position.in_word) {
            scan_comment(scan);
        } else if (scan_sees(scan, "((") && scan_skip(scan, "(")) {
            scan_brackets(scan, "()", false, true);
        } else if (scan_skip(scan, "<<<")) {
            position.in_word = false;
        } else if (document_count < MAX_DOCUMENTS && scan_skip(scan, "<<")) {
            documents[document_count] = scan_delimiter(scan);
            documents[document_count++].role = role_of_document(&roles, scan);
        } else {
            advance(&position, scan, is_separator);
            if (is_separator)
                scan_take(scan, NULL);
            else
                scan_word_part(scan, false, &word);
        }
        for (size_t i = 0; next == '\n' && i < document_count; i++) {
            scan_document(scan, &documents[i]);
            buffer_free(&documents[i].delimiter);
        }
        if (next == '\n')
            document_count = 0;
    }
    finish_word(scan, &word);
    while (document_count > 0)
        buffer_free(&documents[--document_count].delimiter);
    scan_take(scan, NULL);
}

/* NOLINTEND(misc-no-recursion) */

bool scan_command(struct scan_cell *cells, size_t count, enum quote_dialect dialect,
                  struct error *error)
{
    struct scan_source source = {alloc_zeroed(count + 1, sizeof(void *)), count, 0, dialect};
    for (size_t i = 0; i < count; i++)
        source.cells[i] = &cells[i];
    struct scan scan = {.source = &source};
    scan_commands(&scan, SCAN_END);
    free(source.cells);
    if (scan.too_deep)
        return fail(error, "the command nests quotes and substitutions more than %d deep",
                    SCAN_MAX_DEPTH);
    return true;
}
