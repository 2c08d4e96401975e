/* Recovers a small RSA key in two stages, as job.yaml runs them.
 *
 *     rsa search N PART PARTS    tries one share of the candidates, and prints any factor of N
 *     rsa key N E CIPHER P       makes the private key from the factor P, and decrypts CIPHER */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef __int128 wide;

static _Noreturn void refuse(const char *why)
{
    fprintf(stderr, "rsa: %s\n", why);
    exit(EXIT_FAILURE);
}

static int64_t number(const char *text)
{
    char *end;
    errno = 0;
    const int64_t value = strtoll(text, &end, 10);
    if (errno || *end || value < 1)
        refuse("each argument must be a whole number from 1 to 2^63 - 1");
    return value;
}

static int64_t power(int64_t base, int64_t exponent, int64_t modulus)
{
    int64_t result = 1;
    for (; exponent; exponent /= 2, base = (int64_t)((wide)base * base % modulus))
        if (exponent % 2)
            result = (int64_t)((wide)result * base % modulus);
    return result;
}

/* By Euclid's extended algorithm; 0 if there is none. */
static int64_t inverse(int64_t value, int64_t modulus)
{
    int64_t remainder = modulus, factor = 0, next_factor = 1;
    for (int64_t next = value % modulus; next;) {
        const int64_t quotient = remainder / next;
        const int64_t smaller = remainder % next;
        const int64_t later_factor = factor - quotient * next_factor;
        remainder = next, next = smaller;
        factor = next_factor, next_factor = later_factor;
    }
    return remainder != 1 ? 0 : factor < 0 ? factor + modulus : factor;
}

static void search(int64_t modulus, int64_t part, int64_t parts)
{
    if (part > parts || modulus % 2 == 0)
        refuse("N must be odd, and PART at most PARTS");
    int64_t root = (int64_t)sqrt((double)modulus) + 1;
    while ((wide)root * root > modulus)
        root--;
    const int64_t first = (int64_t)((wide)root * (part - 1) / parts) + 1;
    const int64_t last = (int64_t)((wide)root * part / parts);
    for (int64_t candidate = first < 3 ? 3 : first | 1; candidate <= last; candidate += 2)
        if (modulus % candidate == 0)
            printf("%" PRId64 "\n", candidate);
}

static void recover(int64_t modulus, int64_t exponent, int64_t cipher, int64_t p)
{
    if (p == 1 || p == modulus || modulus % p != 0)
        refuse("P is no factor of N");
    const int64_t q = modulus / p;
    const int64_t key = inverse(exponent, (p - 1) * (q - 1));
    const int64_t message = power(cipher, key, modulus);
    if (!key || power(message, exponent, modulus) != cipher)
        refuse(
            "encrypting the message does not give CIPHER back, so N and E are no RSA key for it");
    printf("p %" PRId64 "\nq %" PRId64 "\nd %" PRId64 "\nmessage %" PRId64 "\n", p, q, key,
           message);
}

int main(int argc, char **argv)
{
    if (argc == 5 && strcmp(argv[1], "search") == 0)
        search(number(argv[2]), number(argv[3]), number(argv[4]));
    else if (argc == 6 && strcmp(argv[1], "key") == 0)
        recover(number(argv[2]), number(argv[3]), number(argv[4]), number(argv[5]));
    else
        refuse("usage: rsa search N PART PARTS, or rsa key N E CIPHER P");
    return EXIT_SUCCESS;
}
