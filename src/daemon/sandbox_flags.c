#include "daemon/sandbox_flags.h"

#include "input/template/quote.h"

void sandbox_flags_prefer(struct sandbox_options *options, const struct sandbox_options *typed)
{
    if (!typed->always && !typed->never)
        return;
    options->always = typed->always;
    options->never = typed->never;
}

void sandbox_flags_write(const struct sandbox_options *options, struct buffer *command)
{
    struct sandbox_options copy = *options;
    const struct flag flags[] = {SANDBOX_FLAGS(&copy)};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].given && *flags[i].given)
            buffer_format(command, " %s", flags[i].name);
        for (size_t k = 0; flags[i].values && k < flags[i].values->count; k++) {
            buffer_format(command, " %s=", flags[i].name);
            quote_word(command, flags[i].values->items[k]);
        }
    }
}

void sandbox_flags_free(struct sandbox_options *options)
{
    words_free(&options->shares);
    words_free(&options->hidden);
}
