/* Judges --rsync-opts. Files travel over Muster's own link and not by rsync, so it takes the
 * options that ask for what it does anyway or only tune rsync, and refuses those that would change
 * which files arrive. */
#include "input/template/quote.h"
#include "spec/plan/plan.h"

#include <stdlib.h>
#include <string.h>

static bool is_met(const char *word)
{
    static const char letters[] = "acDghIkLlOoPpqRrStvWz";
    static const char names[] =
        " --archive --checksum --compress --compress-choice --compress-level --copy-dirlinks"
        " --copy-links --devices --group --human-readable --ignore-times --info --inplace --links"
        " --no-compress --omit-dir-times --owner --partial --perms --progress --protocol --quiet"
        " --recursive --relative --rsync-path --sparse --specials --stats --times --verbose"
        " --whole-file ";
    if (word[0] == '-' && word[1] != '-')
        return !word[1 + strspn(word + 1, letters)];
    char *spaced = alloc_format(" %.*s ", (int)strcspn(word, "="), word);
    const bool found = strstr(names, spaced) != NULL;
    free(spaced);
    return found;
}

bool plan_check_rsync(const struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    const char *text = options->rsync ? options->rsync : getenv("PARALLEL_RSYNC_OPTS");
    if (!text || !(plan->has_hosts || options->pool) ||
        !(options->job.n_transfers || options->job.n_returns || options->basefiles.count))
        return true;
    struct words words = {0};
    bool valid = quote_split(text, &words, error);
    for (size_t i = 0; valid && i < words.count; i++)
        valid = is_met(words.items[i]) ||
                fail(error, "files are not sent by rsync, so its option %s is not supported",
                     words.items[i]);
    words_free(&words);
    return valid ||
           fail_wrap(error, "%s: %s", options->rsync ? "--rsync-opts" : "$PARALLEL_RSYNC_OPTS",
                     error->text);
}
