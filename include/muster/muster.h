/* libmuster. Each header beside this one stands alone; this one has what they share.
 *
 *     cc search.c $(pkg-config --cflags --libs muster)
 *
 * With CMake: find_package(muster), then link muster::muster or muster::static. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". */
const char *muster_version(void);

/* Why this thread's last failed call failed, in lower case and with no full stop. The text lasts
 * until the thread's next call of the library. */
const char *muster_error(void);

#ifdef __cplusplus
}
#endif
