/* Uses <muster/service.h> as its lines of input say, and prints one line for each:
 *
 *     offer NAME TEXT    update TEXT    withdraw    offered    find NAME SECONDS ROOM    fork */
#include <muster/service.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ROOM = 4 };

static void find(const char *name, double seconds, size_t room)
{
    struct muster_service_found found[MAX_ROOM];
    const int count = muster_service_find(name, found, room < MAX_ROOM ? room : MAX_ROOM, seconds);
    printf("%d", count);
    for (int i = 0; i < count; i++)
        printf(" %s", found[i].text);
    printf("%s%s\n", count < 0 ? " " : "", count < 0 ? muster_error() : "");
}

int main(void)
{
    muster_service *service = NULL;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        char words[4][2048] = {""};
        sscanf(line, "%2047s %2047s %2047s %2047s", words[0], words[1], words[2], words[3]);
        if (strcmp(words[0], "offer") == 0) {
            muster_service *made = muster_service_offer(words[1], words[2], 0);
            service = made ? made : service;
            puts(made ? "ok" : muster_error());
        } else if (strcmp(words[0], "update") == 0) {
            puts(muster_service_update(service, words[1], 0) == 0 ? "ok" : muster_error());
        } else if (strcmp(words[0], "withdraw") == 0) {
            muster_service_withdraw(service);
            service = NULL;
            puts("ok");
        } else if (strcmp(words[0], "offered") == 0) {
            puts(muster_service_is_offered(service) ? "yes" : "no");
        } else if (strcmp(words[0], "fork") == 0) {
            const pid_t child = fork();
            if (!child)
                _exit((int)sleep(100));
            printf("%d\n", child);
        } else {
            find(words[1], strtod(words[2], NULL), strtoul(words[3], NULL, 10));
        }
    }
    muster_service_withdraw(service);
    return 0;
}
