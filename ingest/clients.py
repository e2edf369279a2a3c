"""How to reach Kafka: the `[kafka]` table, and clients made from it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, model_validator

from netmodel.settings import Period, Section

if TYPE_CHECKING:
    from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

_HUNG_UP = ", as happens when the credentials, certificate or security_protocol are wrong"


class KafkaSettings(Section):
    brokers: str = "localhost:9092"  # comma-separated
    group: str = "linkcast"
    prefix: str = Field("linkcast", pattern=r"^[A-Za-z0-9._-]{1,200}$")  # of the native topics
    session_timeout: Period = 20
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: FilePath | None = None  # default: the system's authorities
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @model_validator(mode="after")
    def _security_fits(self) -> Self:
        """Credentials that would go unused mean that the connection is not what was intended."""
        protocol = self.security_protocol
        if protocol.startswith("SASL") and not (self.username and self.password):
            raise ValueError(f"{protocol} needs a username and a password")
        if not protocol.startswith("SASL") and (self.username or self.password):
            raise ValueError('a username and password need security_protocol = "SASL_SSL"')
        if not protocol.endswith("SSL") and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError('certificates need security_protocol = "SSL" or "SASL_SSL"')
        return self

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def consumer(self, **options: Any) -> "KafkaConsumer":
        from kafka import KafkaConsumer

        fixed = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",  # a lost position must be noticed, never skipped
            "isolation_level": "read_committed",
            "allow_auto_create_topics": False,
            "metadata_max_age_ms": 3000,  # how soon a new topic is noticed
            "max_poll_records": 10_000,
            "fetch_max_wait_ms": 100,  # an offset request waits behind a fetch on its connection
            "session_timeout_ms": 1000 * self.session_timeout,
            "heartbeat_interval_ms": 1000,
            "metrics_enabled": False,
        }
        consumer = self._open(KafkaConsumer, fixed | options)
        if options.get("group_id"):
            _finish_joins(consumer, 2 * self.session_timeout + 10)
        return consumer

    def producer(self, **options: Any) -> "KafkaProducer":
        from kafka import KafkaProducer

        fixed = {"compression_type": "lz4", "linger_ms": 20, "batch_size": 262_144}
        return self._open(KafkaProducer, fixed | {"metrics_enabled": False} | options)

    def admin(self, **options: Any) -> "KafkaAdminClient":
        from kafka import KafkaAdminClient

        return self._open(KafkaAdminClient, options)

    def _open(self, kind: Callable[..., Any], options: dict[str, Any]) -> Any:
        """Mends three faults of kafka-python 3.0, each at its place below."""
        from kafka.errors import KafkaConnectionError, KafkaTimeoutError
        from kafka.net.compat import KafkaNetClient

        with ExitStack() as on_failure, _bootstrap_failures() as causes:

            def network(**config: Any) -> Any:
                made = KafkaNetClient(**config)
                # A client that fails to connect would leave its I/O thread running.
                on_failure.callback(made.close)
                # This option never arrives, so a consumer would bring a deleted topic back.
                creates = "allow_auto_create_topics"
                made.cluster.config[creates] = config.get(creates, False)
                return made

            try:
                client = kind(kafka_client=network, **self._client() | options)
            except KafkaTimeoutError as error:
                # A wrong password or certificate would read as a timeout.
                cause = next((c for c in causes if not isinstance(c, KafkaTimeoutError)), error)
                hint = _HUNG_UP if "disconnected" in str(cause) else ""
                raise KafkaConnectionError(f"{self.brokers}: {cause}{hint}") from None
            on_failure.pop_all()
        return client

    def _client(self) -> dict[str, Any]:
        files = {"cafile": self.ca_file, "certfile": self.cert_file, "keyfile": self.key_file}
        options: dict[str, Any] = {
            "bootstrap_servers": [broker.strip() for broker in self.brokers.split(",")],
            "client_id": "linkcast",
            "bootstrap_timeout_ms": 5000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": self.security_protocol,
            **{f"ssl_{name}": str(path) for name, path in files.items() if path},
        }
        if self.security_protocol.startswith("SASL"):
            options["sasl_mechanism"] = self.sasl_mechanism
            options["sasl_plain_username"] = self.username
            options["sasl_plain_password"] = self.password and self.password.get_secret_value()
        return options


def _finish_joins(consumer: "KafkaConsumer", seconds: float) -> None:
    """Let a rebalance outlast the timeout of the `poll` that it began in.

    kafka-python 3.0 drops a join that completes between two polls. The group then starts over, or
    the consumer is left with no partitions and no heartbeat.
    """
    from kafka.errors import KafkaTimeoutError

    coordinate = consumer._coordinator.poll

    def to_the_end(timeout_ms: float | None = None) -> bool:
        if not coordinate(timeout_ms=1000 * seconds):
            raise KafkaTimeoutError(f"could not join the consumer group in {seconds} s")
        return True

    consumer._coordinator.poll = to_the_end


@contextmanager
def _bootstrap_failures() -> Iterator[list[BaseException]]:
    """What goes wrong as clients connect, which they tell only to their log."""
    causes: list[BaseException] = []

    def keep(record: logging.LogRecord) -> bool:
        causes.extend(given for given in record.args or () if isinstance(given, BaseException))
        return True

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(keep)
    try:
        yield causes
    finally:
        logger.removeFilter(keep)
