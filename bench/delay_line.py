"""delay_line.py PORT MS: prints a loopback port that leads to PORT, with that delay each way."""

import queue
import socket
import sys
import threading
import time


def carry(source: socket.socket, sink: socket.socket, delay_s: float) -> None:
    line: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with sink:
            while (part := line.get())[1]:
                time.sleep(max(0.0, part[0] - time.monotonic()))
                sink.sendall(part[1])

    threading.Thread(target=deliver, daemon=True).start()
    try:
        while data := source.recv(1 << 16):
            line.put((time.monotonic() + delay_s, data))
    finally:
        line.put((0.0, b""))


def main() -> None:
    threading.excepthook = lambda _: None  # a connection may end in any way
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    while True:
        near = listener.accept()[0]
        far = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
        for source, sink in (near, far), (far, near):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            arguments = (source, sink, float(sys.argv[2]) / 1000)
            threading.Thread(target=carry, args=arguments, daemon=True).start()


main()
