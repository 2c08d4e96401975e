#include "input/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-no-recursion): the grammar nests, and SCAN_MAX_DEPTH bounds it. */

enum { END = -1, VALUE = 0 }; /* what peek() gives in place of a byte */
enum { MAX_DOCUMENTS = 16 };  /* begun on one line; bash has the same limit */

/* What one shell reads: the command, or a string in it once its escapes are undone. */
struct source {
    struct scan_cell **cells;
    size_t count;
    size_t next;
    enum quote_dialect dialect;
};

struct scan {
    struct source *source;
    bool starts_shell; /* so its strings are likely to be read as commands in turn */
    bool too_deep;
    bool plain_only; /* in arithmetic, where even quoted text is evaluated */
    unsigned depth;
    uint32_t scope;
    uint32_t last_scope;
};

struct document {
    struct buffer delimiter;
    bool quoted;
    bool strips_tabs;
};

static void scan_commands(struct scan *scan, int closer);
static bool scan_expansion(struct scan *scan, bool quoted);

static int peek(const struct scan *scan, size_t ahead)
{
    const struct source *source = scan->source;
    const size_t at = source->next + ahead;
    if (at >= source->count || scan->too_deep)
        return END;
    return source->cells[at]->armor ? VALUE : (unsigned char)source->cells[at]->byte;
}

static bool is_among(int symbol, const char *bytes)
{
    return symbol > 0 && strchr(bytes, symbol);
}

static bool sees(const struct scan *scan, const char *text)
{
    size_t size = 0;
    while (text[size] && peek(scan, size) == (unsigned char)text[size])
        size++;
    return text[size] == '\0';
}

static bool sees_word(const struct scan *scan, const char *word)
{
    const int after = peek(scan, strlen(word));
    return sees(scan, word) && (after == END || is_among(after, " \t\n;&|()\"'}"));
}

/* Moves on by one cell, which joins content unless that is NULL. */
static void take(struct scan *scan, struct source *content)
{
    if (peek(scan, 0) == END)
        return;
    struct scan_cell *cell = scan->source->cells[scan->source->next++];
    cell->scope = scan->scope;
    if (!content)
        return;
    if ((content->count & (content->count - 1)) == 0)
        content->cells = alloc_resize(content->cells, 2 * content->count + 1, sizeof(void *));
    content->cells[content->count++] = cell;
}

static bool skip(struct scan *scan, const char *text)
{
    if (!sees(scan, text))
        return false;
    for (; *text; text++)
        take(scan, NULL);
    return true;
}

/* Adds a layer if a value is next. */
static void protect(struct scan *scan, enum armor_kind kind)
{
    const struct source *source = scan->source;
    if (peek(scan, 0) == VALUE)
        armor_add(source->cells[source->next]->armor, scan->plain_only ? ARMOR_PLAIN_ONLY : kind,
                  source->dialect, NULL);
}

static void protect_all(const struct source *content, enum armor_kind kind, const char *delimiter)
{
    for (size_t i = 0; i < content->count; i++) {
        if (content->cells[i]->armor)
            armor_add(content->cells[i]->armor, kind, QUOTE_POSIX, delimiter);
    }
}

/* Opens a construct; leave() takes what this returns. */
static struct scan enter(struct scan *scan)
{
    const struct scan outer = *scan;
    scan->scope = ++scan->last_scope;
    scan->too_deep |= ++scan->depth > SCAN_MAX_DEPTH;
    return outer;
}

static void leave(struct scan *scan, const struct scan *outer)
{
    scan->source = outer->source;
    scan->plain_only = outer->plain_only;
    scan->depth = outer->depth;
    scan->scope = outer->scope;
}

static void scan_nested(struct scan *scan, struct source *source, int closer)
{
    const struct scan outer = enter(scan);
    scan->source = source;
    scan->plain_only = false;
    scan_commands(scan, closer);
    leave(scan, &outer);
}

static bool is_one_word(const struct source *content)
{
    for (size_t i = 0; i < content->count; i++) {
        if (is_among(content->cells[i]->byte, " \t\n;&|<>()`"))
            return false;
    }
    return true;
}

/* Quotes the values of a longer string once more, for the shell that may be given it. */
static void protect_for_nested_shell(struct scan *scan, struct source *content)
{
    if (scan->starts_shell)
        scan_nested(scan, content, END);
    else
        protect_all(content, ARMOR_WORD, NULL);
}

/* Takes one character, which a backslash escapes if it is among escapable. */
static void take_escaped(struct scan *scan, const char *escapable, enum armor_kind kind,
                         struct source *content)
{
    if (peek(scan, 0) == '\\' && is_among(peek(scan, 1), escapable)) {
        take(scan, NULL);
        take(scan, peek(scan, 0) == '\n' ? NULL : content);
        return;
    }
    const bool expands = kind == ARMOR_DOUBLE || kind == ARMOR_DOCUMENT;
    const bool joins_next = peek(scan, 0) == '\\' ? *escapable : expands && peek(scan, 0) == '$';
    protect(scan, kind);
    take(scan, content);
    if (joins_next)
        protect(scan, ARMOR_PLAIN_ONLY);
}

static const char *escapable_in(enum armor_kind kind, enum quote_dialect dialect)
{
    if (dialect == QUOTE_CSH)
        return "";
    if (kind == ARMOR_DOUBLE)
        return "\\$`\"\n";
    return kind == ARMOR_DOLLAR_SINGLE || dialect == QUOTE_FISH ? "\\'\"" : "";
}

/* From just after the opening quote. */
static void scan_string(struct scan *scan, enum armor_kind kind)
{
    const struct scan outer = enter(scan);
    const int closer = kind == ARMOR_DOUBLE ? '"' : '\'';
    const char *escapable = escapable_in(kind, scan->source->dialect);
    struct source content = {0};
    while (peek(scan, 0) != END && peek(scan, 0) != closer) {
        if (kind != ARMOR_DOUBLE || !scan_expansion(scan, true))
            take_escaped(scan, escapable, kind, &content);
    }
    if (!is_one_word(&content))
        protect_for_nested_shell(scan, &content);
    free(content.cells);
    leave(scan, &outer);
    take(scan, NULL);
}

static void scan_backticks(struct scan *scan, bool quoted)
{
    const bool is_posix = scan->source->dialect == QUOTE_POSIX;
    const bool plain_only = scan->plain_only;
    struct source content = {0};
    scan->plain_only = !is_posix;
    while (peek(scan, 0) != END && !skip(scan, "`"))
        take_escaped(scan, quoted ? "\\$`\"" : "\\$`", ARMOR_BACKTICKS, &content);
    scan->plain_only = plain_only;
    scan_nested(scan, &content, END);
    free(content.cells);
}

/* Takes the next string, expansion, escape, value or byte of a word. */
static void scan_word_part(struct scan *scan, bool quoted)
{
    if (scan_expansion(scan, quoted))
        return;
    if (skip(scan, "\"")) {
        scan_string(scan, ARMOR_DOUBLE);
    } else if (!quoted && skip(scan, "'")) {
        scan_string(scan, ARMOR_SINGLE);
    } else if (!quoted && scan->source->dialect == QUOTE_POSIX && skip(scan, "$'")) {
        scan_string(scan, ARMOR_DOLLAR_SINGLE);
    } else if (skip(scan, "\\") || (peek(scan, 1) == VALUE && skip(scan, "$"))) {
        protect(scan, ARMOR_PLAIN_ONLY);
        take(scan, NULL);
    } else {
        protect(scan, ARMOR_WORD);
        take(scan, NULL);
    }
}

/* From just after the opening bracket, to just after its partner. */
static void scan_brackets(struct scan *scan, const char *pair, bool quoted, bool plain_only)
{
    const struct scan outer = enter(scan);
    scan->plain_only |= plain_only;
    for (size_t open = 1; open > 0 && peek(scan, 0) != END;) {
        open += pair[0] != '{' && peek(scan, 0) == pair[0];
        open -= peek(scan, 0) == pair[1];
        scan_word_part(scan, quoted);
    }
    leave(scan, &outer);
}

/* True for what follows the brace in ${name:-word} or ${name%word}, where quotes work. */
static bool sees_parameter_with_word(const struct scan *scan)
{
    size_t size = 0;
    while (isalnum(peek(scan, size)) || peek(scan, size) == '_')
        size++;
    if (peek(scan, size) == ':')
        return is_among(peek(scan, size + 1), "-=+?");
    return size > 0 && is_among(peek(scan, size), "-=+?#%/");
}

/* Takes an expansion that has an inside; false if none is next. */
static bool scan_expansion(struct scan *scan, bool quoted)
{
    if (scan->source->dialect != QUOTE_FISH && skip(scan, "`"))
        scan_backticks(scan, quoted);
    else if (sees(scan, "$((") && skip(scan, "$("))
        scan_brackets(scan, "()", false, true);
    else if (skip(scan, "$["))
        scan_brackets(scan, "[]", false, true);
    else if (skip(scan, "$("))
        scan_nested(scan, scan->source, ')');
    else if (skip(scan, "${"))
        scan_brackets(scan, "{}", quoted, quoted || !sees_parameter_with_word(scan));
    else
        return skip(scan, "$$");
    return true;
}

static void scan_comment(struct scan *scan)
{
    const struct scan outer = enter(scan);
    while (peek(scan, 0) != END && peek(scan, 0) != '\n') {
        protect(scan, ARMOR_COMMENT);
        protect(scan, ARMOR_WORD);
        take(scan, NULL);
    }
    leave(scan, &outer);
}

/* From just after <<. */
static struct document scan_delimiter(struct scan *scan)
{
    struct document document = {.strips_tabs = skip(scan, "-")};
    while (is_among(peek(scan, 0), " \t"))
        take(scan, NULL);
    int quote = END;
    for (int next; (next = peek(scan, 0)) != END; take(scan, NULL)) {
        if (quote == END && is_among(next, " \t\n;&|<>()"))
            break;
        protect(scan, ARMOR_PLAIN_ONLY);
        document.quoted |= is_among(next, "'\"\\");
        if (next == quote)
            quote = END;
        else if (quote == END && is_among(next, "'\""))
            quote = next;
        else if (next != '\\')
            buffer_add_byte(&document.delimiter, (char)(next == VALUE ? '?' : next));
    }
    return document;
}

/* Keeps the values of a line from turning it into the delimiter, or adding a line that is. */
static void protect_line(const struct source *line, const char *delimiter)
{
    bool could_match = true;
    for (size_t i = 0; i < line->count && could_match; i++)
        could_match = line->cells[i]->armor || strchr(delimiter, line->cells[i]->byte);
    protect_all(line, ARMOR_ONE_LINE, NULL);
    if (could_match)
        protect_all(line, line->count == 1 ? ARMOR_NOT_DELIMITER : ARMOR_NOT_IN_DELIMITER,
                    delimiter);
}

/* Takes the lines of a here-document, and its delimiter. */
static struct source take_body(struct scan *scan, struct document *document)
{
    const char *delimiter = buffer_text(&document->delimiter);
    struct source body = {.dialect = scan->source->dialect};
    while (peek(scan, 0) != END) {
        while (document->strips_tabs && peek(scan, 0) == '\t')
            take(scan, NULL);
        const int after = peek(scan, document->delimiter.size);
        if ((after == END || after == '\n') && skip(scan, delimiter))
            break;
        struct source line = {.cells = scan->source->cells + scan->source->next};
        for (; peek(scan, 0) != END && peek(scan, 0) != '\n'; line.count++)
            take(scan, &body);
        protect_line(&line, delimiter);
        take(scan, &body);
    }
    skip(scan, "\n");
    return body;
}

static void scan_document(struct scan *scan, struct document *document)
{
    const struct scan outer = enter(scan);
    struct source body = take_body(scan, document);
    struct source content = {0};
    scan->source = &body;
    while (peek(scan, 0) != END) {
        if (document->quoted)
            take(scan, &content);
        else if (!scan_expansion(scan, true))
            take_escaped(scan, "\\$`\n", ARMOR_DOCUMENT, &content);
    }
    protect_for_nested_shell(scan, &content);
    free(content.cells);
    free(body.cells);
    leave(scan, &outer);
}

/* What it takes to tell the parenthesis that ends $(...) from the others. */
struct position {
    bool in_word;
    bool in_command;
    size_t open_parentheses;
    size_t open_cases;
};

static void advance(struct position *position, const struct scan *scan)
{
    static const char *const lead_ins[] = {"do", "then", "else", "elif", "if", "while", "{", "!"};
    const int next = peek(scan, 0);
    const bool is_separator = is_among(next, " \t\n;&|<>()");
    if (is_among(next, "\n;&|()")) {
        position->in_command = false;
    } else if (!is_separator && !position->in_word && !position->in_command) {
        position->open_cases += sees_word(scan, "case");
        position->open_cases -= position->open_cases > 0 && sees_word(scan, "esac");
        position->in_command = true;
        for (size_t i = 0; i < COUNT_OF(lead_ins); i++)
            position->in_command &= !sees_word(scan, lead_ins[i]);
    }
    position->open_parentheses += next == '(';
    position->open_parentheses -= next == ')' && position->open_parentheses > 0;
    position->in_word = !is_separator;
}

static void scan_commands(struct scan *scan, int closer)
{
    struct document documents[MAX_DOCUMENTS];
    size_t document_count = 0;
    struct position position = {0};
    for (int next; (next = peek(scan, 0)) != END;) {
        if (next == closer && position.open_parentheses == 0 && position.open_cases == 0)
            break;
        if (skip(scan, "\\\n") || skip(scan, "<<<"))
            continue;
        if (next == '#' && !position.in_word) {
            scan_comment(scan);
        } else if (sees(scan, "((") && skip(scan, "(")) {
            scan_brackets(scan, "()", false, true);
        } else if (document_count < MAX_DOCUMENTS && skip(scan, "<<")) {
            documents[document_count++] = scan_delimiter(scan);
        } else {
            advance(&position, scan);
            scan_word_part(scan, false);
        }
        for (size_t i = 0; next == '\n' && i < document_count; i++) {
            scan_document(scan, &documents[i]);
            buffer_free(&documents[i].delimiter);
        }
        if (next == '\n')
            document_count = 0;
    }
    while (document_count > 0)
        buffer_free(&documents[--document_count].delimiter);
    take(scan, NULL);
}

/* NOLINTEND(misc-no-recursion) */

static bool names_a_shell(struct scan scan)
{
    static const char *const names[] = {"sh",   "bash",  "dash",  "ash",  "ksh",    "zsh",
                                        "ssh",  "su",    "eval",  "trap", "SHELL",  "BASH",
                                        "tmux", "watch", "flock", "sg",   "sbatch", "runuser"};
    struct source source = *scan.source;
    scan.source = &source;
    for (bool at_start = true; source.next < source.count; source.next++) {
        for (size_t i = 0; at_start && i < COUNT_OF(names); i++) {
            if (sees_word(&scan, names[i]))
                return true;
        }
        at_start = is_among(peek(&scan, 0), " \t\n;&|(`\"'/${");
    }
    return false;
}

bool scan_command(struct scan_cell *cells, size_t count, enum quote_dialect dialect,
                  struct error *error)
{
    struct source source = {alloc_zeroed(count + 1, sizeof(void *)), count, 0, dialect};
    for (size_t i = 0; i < count; i++)
        source.cells[i] = &cells[i];
    struct scan scan = {.source = &source};
    scan.starts_shell = names_a_shell(scan);
    scan_commands(&scan, END);
    free(source.cells);
    if (scan.too_deep)
        return fail(error, "the command nests quotes and substitutions more than %d deep",
                    SCAN_MAX_DEPTH);
    return true;
}
