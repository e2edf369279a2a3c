"""Waiting on a condition, with a deadline."""

import time


def wait_for(condition, seconds=60, what=None, pause=0.1):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}"
        time.sleep(pause)
    return value
