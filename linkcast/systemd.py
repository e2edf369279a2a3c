"""The service manager's notify protocol (sd_notify). Without a manager it does nothing."""

import os
import socket
from contextlib import suppress


def notify(*states: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    if address.startswith("@"):  # the abstract namespace
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.sendto("\n".join(states).encode(), socket.MSG_DONTWAIT, address)


def watchdog_interval() -> float:
    """Seconds between signs of life: well within the manager's limit, and at most 2."""
    return min(2, int(os.environ.get("WATCHDOG_USEC", 10**9)) / 4e6)
