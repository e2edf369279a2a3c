"""Waiting on a condition, with a deadline."""

import threading
import time
from contextlib import contextmanager


def wait_for(condition, seconds=60, what=None, pause=0.1):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}"
        time.sleep(pause)
    return value


@contextmanager
def running(loop):
    """One of the daemon's loops, in a thread."""
    stop = threading.Event()
    thread = threading.Thread(target=loop.run, args=(stop,))
    thread.start()
    try:
        yield loop
    finally:
        stop.set()
        thread.join()
