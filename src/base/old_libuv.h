/* Two calls of libuv as they behave from 1.44.2 on. Earlier versions, such as RHEL 9's and Ubuntu
 * 22.04's, may go to sleep with work undone. */
#pragma once

#include <uv.h>

#define OLD_LIBUV (UV_VERSION_HEX < 0x012c02)

/* If the handle's own callback calls it, UV_RUN_ONCE still returns without sleeping. */
static inline void old_libuv_idle_stop(uv_idle_t *idle)
{
#if OLD_LIBUV
    if (uv_is_active((uv_handle_t *)idle))
        uv_async_send(&idle->loop->wq_async); /* whose callback finds no finished work */
#endif
    uv_idle_stop(idle);
}

/* 0 also if there are descriptors that only the loop's next run will begin to watch. */
static inline int old_libuv_backend_timeout(const uv_loop_t *loop)
{
#if OLD_LIBUV
    if (loop->watcher_queue[0] != (const void *)loop->watcher_queue)
        return 0;
#endif
    return uv_backend_timeout(loop);
}
