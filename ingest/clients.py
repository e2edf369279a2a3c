"""How to reach Kafka: the `[kafka]` table, and clients made from it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, SecretStr

from netmodel.settings import Period, Section

if TYPE_CHECKING:
    from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer


class KafkaSettings(Section):
    brokers: str = "localhost:9092"  # comma-separated
    group: str = "linkcast"
    prefix: str = Field("linkcast", pattern=r"^[A-Za-z0-9._-]{1,200}$")  # of the native topics
    session_timeout: Period = 20
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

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
        return KafkaConsumer(**self._client(), **fixed | options)

    def producer(self, **options: Any) -> "KafkaProducer":
        from kafka import KafkaProducer

        fixed = {"compression_type": "lz4", "linger_ms": 20, "batch_size": 262_144}
        return KafkaProducer(**self._client(), metrics_enabled=False, **fixed | options)

    def admin(self) -> "KafkaAdminClient":
        from kafka import KafkaAdminClient

        return KafkaAdminClient(**self._client())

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
