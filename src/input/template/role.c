#include "input/template/role.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NAME_BYTES = 16 }; /* more than any listed name has */

/* Each list has a space around each name. */
static const char data_programs[] = " basename cat cd chmod cmp cp dirname egrep fgrep grep head ln"
                                    " ls mkdir mv realpath rm rmdir stat tail tee touch wc ";
static const char printers[] = " echo printf ";
static const char shells[] = " sh bash dash ash ksh zsh SHELL BASH su sg runuser flock script ";
static const char script_takers[] = " trap tmux parallel muster ";
static const char joiners[] = " eval watch ssh ";
static const char lead_ins[] = " do then else elif if while until { ! time command exec ";

static bool ends_word(int symbol)
{
    return symbol == SCAN_END || scan_is_among(symbol, " \t\n;&|<>()`");
}

/* Whether the word that begins so far ahead is listed, as sh is for /bin/sh and "${SHELL}". */
static bool is_listed(const struct scan *scan, size_t ahead, const char *list)
{
    char name[MAX_NAME_BYTES + 3] = " ";
    size_t size = 1;
    int quote = SCAN_END;
    for (int next; !ends_word(next = scan_peek(scan, ahead)); ahead++) {
        if (scan_is_among(next, "\"'"))
            quote = quote == SCAN_END ? next : SCAN_END;
        else if (scan_is_among(next, "/$") ||
                 (next == '{' && !ends_word(scan_peek(scan, ahead + 1))))
            size = 1;
        else if (next != '}' && size <= MAX_NAME_BYTES)
            name[size++] = (char)(next == SCAN_VALUE ? '?' : next);
    }
    memcpy(name + size, " ", 2);
    return quote == SCAN_END && strstr(list, name);
}

/* Whether a shell is named after a pipe or a redirection, and so may read what is printed here. */
static bool shell_follows(const struct scan *scan)
{
    bool redirected = false;
    for (size_t ahead = 0; scan_peek(scan, ahead) != SCAN_END; ahead++) {
        redirected |= scan_is_among(scan_peek(scan, ahead), "|>");
        if (redirected && ends_word(scan_peek(scan, ahead)) &&
            (is_listed(scan, ahead + 1, shells) || is_listed(scan, ahead + 1, joiners)))
            return true;
    }
    return false;
}

/* True for -c, alone or among other letters. */
static bool sees_script_option(const struct scan *scan)
{
    bool found = false;
    for (size_t ahead = 1; isalpha(scan_peek(scan, ahead)); ahead++)
        found |= scan_peek(scan, ahead) == 'c';
    return found && scan_peek(scan, 0) == '-';
}

enum role role_of_next_word(const struct role_state *state, const struct scan *scan)
{
    if (state->awaits_file)
        return ROLE_DATA;
    if (state->awaits_script || scan_sees(scan, "--wrap="))
        return ROLE_SCRIPT;
    return state->has_program ? state->arguments : ROLE_UNKNOWN;
}

enum role role_of_document(const struct role_state *state, const struct scan *scan)
{
    const bool is_script = state->has_shell || state->arguments == ROLE_SCRIPT ||
                           state->arguments == ROLE_FRAGMENT || scan->in_script_word ||
                           shell_follows(scan);
    return is_script ? ROLE_SCRIPT : ROLE_UNKNOWN;
}

static void note_program(struct role_state *state, const struct scan *scan)
{
    state->has_program = true;
    if (is_listed(scan, 0, data_programs))
        state->arguments = ROLE_DATA;
    else if (!is_listed(scan, 0, printers))
        state->arguments = ROLE_UNKNOWN;
    else
        state->arguments = scan->in_script_word || shell_follows(scan) ? ROLE_SCRIPT : ROLE_PRINTED;
}

void role_note_word(struct role_state *state, const struct scan *scan)
{
    if (state->awaits_file) {
        state->awaits_file = false;
        return;
    }
    if (!state->has_program && (scan_sees_assignment(scan) || is_listed(scan, 0, lead_ins)))
        return;
    if (!state->has_program)
        note_program(state, scan);
    if (state->until_join > 0 && --state->until_join == 0)
        state->arguments = ROLE_FRAGMENT;
    state->awaits_script &= scan_peek(scan, 0) == '-';
    if (state->arguments != ROLE_UNKNOWN)
        return;
    /* Any word may name the shell, since it may follow another program: `nice sh -c`. */
    state->awaits_script |=
        (state->has_shell && sees_script_option(scan)) || scan_sees_word(scan, "--wrap");
    state->has_shell |= is_listed(scan, 0, shells);
    if (is_listed(scan, 0, joiners))
        state->until_join = is_listed(scan, 0, " ssh ") ? 2 : 1;
    if (state->until_join > 0 || is_listed(scan, 0, script_takers))
        state->arguments = ROLE_SCRIPT;
}

void role_note_separator(struct role_state *state, const struct scan *scan)
{
    const int next = scan_peek(scan, 0);
    if (scan_sees(scan, "<<<"))
        state->awaits_script = state->has_shell;
    else if (scan_is_among(next, "<>") || scan_sees(scan, "&>"))
        state->awaits_file = !scan_sees(scan, "<<");
    else if (scan_is_among(next, "\n;()") || (scan_is_among(next, "&|") && !state->awaits_file))
        *state = (struct role_state){0};
}
