"""vine_manager.py COUNT: runs /bin/true COUNT times on two TaskVine workers.

Prints its port, and then the microseconds from the first submission to the last result.
"""

import sys
import time

import ndcctools.taskvine as vine

WORKERS = 2


def main(count: int) -> None:
    manager = vine.Manager(port=0, run_info_path="vine-run")
    print(manager.port, flush=True)
    while manager.stats.workers_connected < WORKERS:
        manager.wait(1)
    start = time.monotonic()
    for number in range(count):
        task = vine.Task(f"/bin/true {number}")
        task.set_cores(1)
        manager.submit(task)
    while not manager.empty():
        finished = manager.wait(5)
        if finished and not finished.successful():
            sys.exit(f"a task failed: {finished.result}")
    print(round((time.monotonic() - start) * 1e6), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
