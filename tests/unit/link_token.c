#include "workspace.h"

#include "link/address.h"
#include "link/token.h"

#include <ctype.h>

static void a_token_is_one_word_and_any_slip_shows(void **state)
{
    (void)state;
    struct token token = {.pin = digest_of("pin", 3), .secret = "\xff\xfe\xfb\xef\xbe"}, parsed;
    struct error error;
    words_add(&token.addresses, "[2001:db8::1]:7070");
    words_add(&token.addresses, "head.example:1");
    char *text = token_format(&token);
    char *pasted = alloc_format(" %s\r\n", text);
    assert_true(token_parse(pasted, &parsed, &error));
    assert_memory_equal(&parsed.pin, &token.pin, sizeof token.pin);
    assert_memory_equal(parsed.secret, token.secret, sizeof token.secret);
    assert_int_equal(parsed.addresses.count, 2);
    assert_string_equal(parsed.addresses.items[0], token.addresses.items[0]);
    words_free(&parsed.addresses);
    for (char *at = text; *at; at++) {
        const char original = *at;
        assert_true(isalnum((unsigned char)original) || strchr("-_", original));
        *at = '\0';
        assert_false(token_parse(text, &parsed, &error));
        *at = original == 'A' ? 'B' : 'A';
        assert_false(token_parse(text, &parsed, &error));
        *at = original;
    }
    assert_contains(error.text, "damaged or cut short");
    char *moved = alloc_format("%s@[::1]:9\n", text);
    assert_true(token_parse(moved, &parsed, &error));
    assert_int_equal(parsed.addresses.count, 1);
    assert_string_equal(parsed.addresses.items[0], "[::1]:9");
    words_free(&parsed.addresses);
    *strrchr(moved, ':') = '\0';
    assert_false(token_parse(moved, &parsed, &error));
    assert_contains(error.text, "HOST:PORT");
    free(moved);
    words_free(&token.addresses);
    free(pasted);
    free(text);
}

static void addresses_are_parsed_strictly(void **state)
{
    (void)state;
    static const char *const good[][2] = {{"a.b:80", "a.b:80"},
                                          {"a", "a:0"},
                                          {":65535", ":65535"},
                                          {"::1", "[::1]:0"},
                                          {"[::1]:9", "[::1]:9"}};
    static const char *const bad[] = {"a:", "a:65536", "a:-1", "a b:1", "[::1", "[::1]9", "a:1:2"};
    struct address address;
    struct error error;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        char text[LINK_MAX_ADDRESS_BYTES + 1];
        assert_true(address_parse(good[i][0], &address, &error));
        address_format(&address, text);
        assert_string_equal(text, good[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(address_parse(bad[i], &address, &error));
        assert_contains(error.text, bad[i]);
    }
}

static void a_wildcard_lists_loopback_last(void **state)
{
    (void)state;
    static const struct address wildcards[] = {{"0.0.0.0", true, 7}, {"::", true, 7}};
    for (size_t i = 0; i < COUNT_OF(wildcards); i++) {
        struct words addresses = {0};
        address_list(&wildcards[i], &addresses);
        assert_in_range(addresses.count, 1, ADDRESS_MAX_LISTED);
        assert_string_equal(addresses.items[addresses.count - 1], "127.0.0.1:7");
        words_free(&addresses);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_one_word_and_any_slip_shows),
        cmocka_unit_test(addresses_are_parsed_strictly),
        cmocka_unit_test(a_wildcard_lists_loopback_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
