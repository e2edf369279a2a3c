"""`/healthz`, `/readyz` and `/metrics`, which every role serves on a listener of its own."""

import errno
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Protocol

import structlog
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from linkcast.errors import UsageError
from linkcast.settings import HealthSettings

log = structlog.get_logger()
READY = Gauge("linkcast_ready", "1 while /readyz finds nothing wrong")
LOOP_AGE = Gauge("linkcast_loop_age_seconds", "Time since each loop last came round", ["loop"])


class Loop(Protocol):
    """It may also have `problem()`, which says why it is not ready, or None."""

    turned_at: float  # on the monotonic clock

    def run(self, stop: threading.Event) -> None: ...


class Health:
    """Answers from what the loops last saw, so that asking never waits for a server."""

    def __init__(self, settings: HealthSettings, stop: threading.Event) -> None:
        self.waiting_for: str | None = "starting"
        self._settings, self._stop = settings, stop
        self._loops: Mapping[str, Loop] = {}
        READY.set_function(lambda: not self.problems())

    def watch(self, loops: Mapping[str, Loop]) -> None:
        self._loops, self.waiting_for = loops, None
        for name in loops:
            LOOP_AGE.labels(name).set_function(partial(self._age, name))

    def stuck(self) -> dict[str, str]:
        """What a restart might mend. An outage is not among these: the loops wait it out."""
        return {
            name: f"has not come round for {age:.0f} s"
            for name in self._loops
            if (age := self._age(name)) > self._settings.stall_after
        }

    def problems(self) -> dict[str, str]:
        if phase := "stopping" if self._stop.is_set() else self.waiting_for:
            return {"daemon": phase}
        said = {name: getattr(loop, "problem", str)() for name, loop in self._loops.items()}
        return {name: problem for name, problem in said.items() if problem} | self.stuck()

    def _age(self, name: str) -> float:
        return time.monotonic() - self._loops[name].turned_at

    @contextmanager
    def served(self) -> Iterator[int]:
        """Yields the port."""
        with self._listen() as server:
            threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
            try:
                yield server.server_port
            finally:
                server.shutdown()

    def _listen(self) -> "_Server":
        host, port = self._settings.host, self._settings.port
        checks = {"/healthz": self.stuck, "/readyz": self.problems}
        try:
            return _Server(host, port, checks)
        except OSError as error:
            # Several roles on one machine should not need settings of their own.
            if error.errno != errno.EADDRINUSE or "port" in self._settings.model_fields_set:
                problem = f"cannot listen on {host}:{port}; check the [health] settings: {error}"
                raise UsageError(problem) from error
        server = _Server(host, 0, checks)
        log.warning("health_port_taken", wanted=port, using=server.server_port)
        return server


class _Server(ThreadingHTTPServer):
    def __init__(
        self, host: str, port: int, checks: Mapping[str, Callable[[], dict[str, str]]]
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.checks = checks
        super().__init__((host, port), _Handler)

    def handle_error(self, *_: Any) -> None:
        log.warning("health_request_failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest())
        elif check := self.server.checks.get(path):
            problems = check()
            status = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK
            body = json.dumps({"ok": not problems, "problems": problems})
            self._answer(status, "application/json", f"{body}\n".encode())
        else:
            self._answer(HTTPStatus.NOT_FOUND, "text/plain", b"try /healthz, /readyz, /metrics\n")

    def log_message(self, *_: Any) -> None:
        """Probes come every few seconds, and would drown the log."""

    def _answer(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
