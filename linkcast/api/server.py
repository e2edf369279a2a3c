"""The loop of the `api` role."""

import socket
import threading
import time
from contextlib import suppress

import structlog
import uvicorn

from graphstore.database import OUTAGE
from linkcast.api.app import create_app
from linkcast.api.settings import is_loopback
from linkcast.console.layout import positions
from linkcast.errors import UsageError
from linkcast.reader import Reader

log = structlog.get_logger()
_WARM_EVERY = 10  # seconds
_LAST_REQUESTS = 3  # seconds for which a stop waits for them


class ApiServer:
    """It listens from the moment it is made, and answers while it runs."""

    def __init__(self, reader: Reader) -> None:
        self.turned_at = time.monotonic()
        self._seen: object = None
        self._reader, api = reader, reader.settings.api
        if not (api.token or is_loopback(api.host)):
            raise UsageError(
                f"api.host is {api.host}, which other machines can reach: "
                "set api.token (or LINKCAST_API__TOKEN), or listen on 127.0.0.1"
            )
        family = socket.AF_INET6 if ":" in api.host else socket.AF_INET
        try:
            self._socket = socket.create_server((api.host, api.port), family=family)
        except OSError as error:
            raise UsageError(f"cannot listen; check api.host and api.port: {error}") from error
        # Connections inherit this. Without it, each small answer waits 40 ms for an ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{api.host}]" if ":" in api.host else api.host
        self.url = f"http://{host}:{self._socket.getsockname()[1]}/"

    def run(self, stop: threading.Event) -> None:
        async def turned() -> None:
            self.turned_at = time.monotonic()

        config = uvicorn.Config(
            create_app(self._reader),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            lifespan="off",
            limit_concurrency=200,
            timeout_graceful_shutdown=_LAST_REQUESTS,
            callback_notify=turned,
            timeout_notify=1,
        )
        server = uvicorn.Server(config)
        # As a daemon, so that a long request cannot hold up an exit.
        serving = threading.Thread(target=server.run, args=([self._socket],), daemon=True)
        serving.start()
        warming = threading.Thread(target=self._keep_warm, args=(stop,), daemon=True)
        warming.start()
        log.info("listening", url=self.url)
        try:
            while not stop.wait(0.5):
                if not serving.is_alive():
                    raise RuntimeError("the web server stopped")
        finally:
            stop.set()
            server.should_exit = True
            serving.join(_LAST_REQUESTS + 1)
            warming.join()

    def _keep_warm(self, stop: threading.Event) -> None:
        """Reading history, laying out the map and forecasting take longer than a request should."""
        while not stop.is_set():
            try:
                self._warm()
            except OUTAGE:
                pass  # requests report it
            except Exception:
                log.exception("warming_failed")
            stop.wait(_WARM_EVERY)

    def _warm(self) -> None:
        with self._reader.moment() as moment:
            positions(moment.view.timeline)
            # A new moment waits a turn, since the scheduler is busy with the same boundary.
            is_new, self._seen = moment is not self._seen, moment
            if is_new or not moment.view.topology.links:
                return
            outlook = moment.outlook
        with self._reader.analysis:
            outlook.prepare()


def serve(reader: Reader) -> None:
    """The console and the API alone, until Ctrl-C."""
    server = ApiServer(reader)
    print(f"The console is at {server.url} (Ctrl-C stops it).", flush=True)
    with suppress(KeyboardInterrupt):
        server.run(threading.Event())
