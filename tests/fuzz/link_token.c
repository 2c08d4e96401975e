/* Any text parses or is refused, and what parses survives a round trip. */
#include "fuzz.h"

#include "link/token.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void check(const char *text)
{
    struct token first, second;
    struct error error;
    if (!token_parse(text, &first, &error))
        return;
    char *again = token_format(&first);
    const bool parsed = token_parse(again, &second, &error);
    assert(parsed && second.addresses.count == first.addresses.count);
    for (size_t i = 0; i < first.addresses.count; i++)
        assert(strcmp(first.addresses.items[i], second.addresses.items[i]) == 0);
    words_free(&first.addresses);
    words_free(&second.addresses);
    free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = alloc_bytes(data, size);
    char *prefixed = alloc_format("muster1-%s", text);
    check(text);
    check(prefixed);

    /* No mutation would get past the checksum, so the input is also sealed as addresses. */
    struct token token = {0};
    for (const char *word = text; word < text + size; word += strlen(word) + 1)
        words_add(&token.addresses, word);
    char *sealed = token_format(&token);
    check(sealed);
    words_free(&token.addresses);
    free(sealed);
    free(prefixed);
    free(text);
    return 0;
}
