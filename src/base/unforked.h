/* Keeps a socket from the children that this process forks, as close-on-exec keeps it from the
 * programs that it runs. Its peer then sees the end when this process dies, whatever children it
 * leaves. Any thread may call it. */
#pragma once

/* As socket(). The descriptor is closed as any other. */
int unforked_socket(int domain, int type);
