"""dask_calls.py COUNT: prints the microseconds that Dask takes for COUNT empty calls.

It has two worker processes of one thread each. Their start is not timed.
"""

import sys
import time

from distributed import Client, LocalCluster


def nothing(_: int) -> None:
    pass


def main(count: int) -> None:
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        client.gather(client.map(nothing, range(-100, 0)))
        start_ns = time.monotonic_ns()
        client.gather(client.map(nothing, range(count)))
        print((time.monotonic_ns() - start_ns) // 1000)


if __name__ == "__main__":
    main(int(sys.argv[1]))
