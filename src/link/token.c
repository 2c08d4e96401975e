#include "link/token.h"

#include "base/buffer.h"
#include "base/text.h"
#include "link/address.h"

#include <openssl/evp.h>
#include <string.h>

#define PREFIX "muster1-"
#define BLANKS " \t\r\n"
#define ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum {
    HEAD_BYTES = sizeof(struct digest) + TOKEN_SECRET_BYTES,
    CHECKSUM_BYTES = 4,
    PREFIX_BYTES = sizeof PREFIX - 1,
};

static void translate(char *text, const char *from, const char *to)
{
    while ((text = strpbrk(text, from))) {
        *text = to[strchr(from, *text) - from];
        text++;
    }
}

char *token_format(const struct token *token)
{
    struct buffer bytes = {0};
    buffer_add(&bytes, &token->pin, sizeof token->pin);
    buffer_add(&bytes, token->secret, sizeof token->secret);
    for (size_t i = 0; i < token->addresses.count; i++)
        buffer_add(&bytes, token->addresses.items[i], strlen(token->addresses.items[i]) + 1);
    while ((bytes.size + CHECKSUM_BYTES) % 3)
        buffer_add_byte(&bytes, '\0');
    const struct digest checksum = digest_of(bytes.data, bytes.size);
    buffer_add(&bytes, &checksum, CHECKSUM_BYTES);

    struct buffer text = {0};
    buffer_add_text(&text, PREFIX);
    char *encoded = buffer_reserve(&text, bytes.size / 3 * 4);
    EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)bytes.data, (int)bytes.size);
    translate(encoded, "+/", "-_");
    buffer_free(&bytes);
    return buffer_take(&text);
}

/* The size of what the checksum covers, or 0 if anything is wrong. */
static size_t decode(const char *text, size_t length, uint8_t bytes[TOKEN_MAX_BYTES])
{
    if (length >= TOKEN_MAX_BYTES || length % 4)
        return 0;
    char encoded[TOKEN_MAX_BYTES];
    memcpy(encoded, text, length);
    encoded[length] = '\0';
    translate(encoded, "-_", "+/");
    const int decoded = EVP_DecodeBlock(bytes, (const uint8_t *)encoded, (int)length);
    if (decoded <= HEAD_BYTES + CHECKSUM_BYTES)
        return 0;
    const size_t size = (size_t)decoded - CHECKSUM_BYTES;
    const struct digest checksum = digest_of(bytes, size);
    return memcmp(&checksum, bytes + size, CHECKSUM_BYTES) == 0 ? size : 0;
}

static bool is_whole_address(const char *text)
{
    struct address address;
    return address_parse(text, &address, &(struct error){0}) && address.host[0] && address.port;
}

static bool take_addresses(const char *text, const char *end, struct words *addresses)
{
    if (end[-1])
        return false;
    for (; text < end && *text; text += strlen(text) + 1) {
        if (addresses->count == ADDRESS_MAX_LISTED || !is_whole_address(text))
            return false;
        words_add(addresses, text);
    }
    return addresses->count > 0;
}

bool token_parse(const char *text, struct token *token, struct error *error)
{
    *token = (struct token){0};
    text += strspn(text, BLANKS);
    if (!text_begins(text, PREFIX))
        return fail(error, "that is not a token of muster " MUSTER_VERSION
                           ": one from `muster invite` begins with " PREFIX);
    uint8_t bytes[TOKEN_MAX_BYTES];
    text += PREFIX_BYTES;
    const char *suffix = text + strspn(text, ALPHABET);
    const char *end = *suffix == '@' ? suffix + strcspn(suffix, BLANKS) : suffix;
    const size_t size = end[strspn(end, BLANKS)] ? 0 : decode(text, (size_t)(suffix - text), bytes);
    const char *payload = (const char *)bytes;
    if (!size || !take_addresses(payload + HEAD_BYTES, payload + size, &token->addresses)) {
        words_free(&token->addresses);
        return fail(error, "the token is damaged or cut short: copy it again, whole");
    }
    memcpy(&token->pin, bytes, sizeof token->pin);
    memcpy(token->secret, bytes + sizeof token->pin, sizeof token->secret);
    if (suffix == end)
        return true;
    words_free(&token->addresses);
    words_adopt(&token->addresses, alloc_bytes(suffix + 1, (size_t)(end - suffix - 1)));
    if (is_whole_address(token->addresses.items[0]))
        return true;
    words_free(&token->addresses);
    return fail(error, "after the token and its @, give a coordinator's HOST:PORT");
}
