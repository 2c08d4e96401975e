/* Writes an invitation as one word that a user can paste, and reads it back. The gateway formats
 * tokens, and enrolment parses them.
 *
 * A token is "muster1-" and then, in URL-safe base64, the pin of the authority's certificate,
 * the secret, the addresses each ended by a NUL, padding, and a checksum that catches a bad
 * paste. A user may add "@HOST:PORT", which takes the place of those addresses. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "link/digest.h"

enum { TOKEN_SECRET_BYTES = 16, TOKEN_MAX_BYTES = 8192 };

struct token {
    struct digest pin;
    uint8_t secret[TOKEN_SECRET_BYTES];
    struct words addresses;
};

NEVER_NULL char *token_format(const struct token *token);
/* Blanks around it are ignored. On success the caller frees the addresses. */
bool token_parse(const char *text, struct token *token, struct error *error);
