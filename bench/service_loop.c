/* service_loop NAME UPDATES FINDS: offers the name through libmuster, and mixes so many new texts
 * with so many finds. With no updates it only finds. It fails if a find comes back empty. */
#include <muster/service.h>

#include <stdio.h>
#include <stdlib.h>

enum { WAIT_S = 30 };

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const long updates = strtol(argv[2], NULL, 10), finds = strtol(argv[3], NULL, 10);
    muster_service *service = NULL;
    struct muster_service_found found;
    bool sound = true;
    for (long updated = 0, asked = 0; sound && updated + asked < updates + finds;) {
        if (updated * finds > asked * updates || updated == updates) {
            sound = muster_service_find(argv[1], &found, 1, 0) == 1;
            asked++;
        } else if (updated++ == 0) {
            sound = (service = muster_service_offer(argv[1], "first", WAIT_S));
        } else {
            sound = muster_service_update(service, "later", WAIT_S) == 0;
        }
    }
    if (!sound)
        fprintf(stderr, "service_loop: %s was not found or offered. %s\n", argv[1], muster_error());
    muster_service_withdraw(service);
    return !sound;
}
