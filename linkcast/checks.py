"""`linkcast check`: each thing that must work before data flows, in the order in which it must."""

import socket
import ssl
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Literal, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, errors

from graphstore.database import OUTAGE
from graphstore.errors import StoreError
from graphstore.identity import Identity, identity_of
from graphstore.topology import state_at
from ingest import formats, sampling
from ingest.clients import KafkaSettings
from ingest.settings import Source
from linkcast.connect import connect
from linkcast.datahealth.findings import some
from linkcast.settings import Settings
from netmodel.settings import format_duration

_TIMEOUT = 5


class Result(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def run(settings: Settings, other_topics: Sequence[str]) -> Iterator[Result]:
    yield Result("ok", "settings", f"valid, with a step of {format_duration(settings.step)}")
    identity = yield from _postgres(settings)
    kafka = settings.kafka
    reached = [_reach(kafka, broker.strip()) for broker in kafka.brokers.split(",")]
    yield from reached
    if all(result.verdict == "FAIL" for result in reached):
        return
    try:
        with (
            closing(kafka.admin()) as admin,
            kafka.consumer(auto_offset_reset="earliest") as reader,
        ):
            user = f" as {kafka.username}, by {kafka.sasl_mechanism}" if kafka.username else ""
            yield Result("ok", "Kafka", f"connected{user}")
            sources = dict.fromkeys(other_topics)
            for topic, source in ({s.topic: s for s in settings.all_sources} | sources).items():
                yield from _topic(settings, admin, reader, topic, source, identity)
    except (errors.KafkaError, OSError) as error:
        refused = "Authentication" in repr(error) or "Sasl" in repr(error)
        hint = "username, password and sasl_mechanism" if refused else "security_protocol"
        yield Result("FAIL", "Kafka", f"{error}. Check {hint} against the broker's listener")


def _postgres(settings: Settings) -> Generator[Result, None, Identity | None]:
    try:
        with connect(settings) as store, store.engine.connect() as connection:
            version = ".".join(map(str, connection.dialect.server_version_info or ()))
            state = state_at(connection, time.time())
    except (*OUTAGE, StoreError, OSError) as error:
        yield Result("FAIL", "Postgres", " ".join(str(getattr(error, "orig", error)).split()))
        return None
    topology = state.topology()
    where = "" if settings.database.url else f", private, in {settings.database.folder}"
    yield Result("ok", "Postgres", f"version {version}{where}; {len(topology.links):,} links known")
    return identity_of(topology, state.inventory)


def _reach(kafka: KafkaSettings, broker: str) -> Result:
    """The client only says that it timed out, so try the connection and the handshake alone."""
    host, _, port = (
        broker.rpartition(":") if broker[-1:] != "]" and ":" in broker else (broker, "", "9092")
    )
    subject, host = f"broker {broker}", host.strip("[]")
    try:
        connection = socket.create_connection((host, int(port)), _TIMEOUT)
    except (OSError, ValueError, OverflowError) as error:
        return Result("FAIL", subject, f"cannot be reached: {error}. Check kafka.brokers")
    with connection:
        if not kafka.security_protocol.endswith("SSL"):
            return Result("ok", subject, "reachable")
        try:
            context = ssl.create_default_context(cafile=kafka.ca_file)
            if kafka.cert_file:
                context.load_cert_chain(kafka.cert_file, kafka.key_file)
            with context.wrap_socket(connection, server_hostname=host) as secure:
                return Result("ok", subject, f"reachable, over {secure.version()}")
        except ssl.SSLCertVerificationError as error:
            why = f"its certificate is not trusted: {error.verify_message}. Check kafka.ca_file"
        except OSError as error:
            why = f"no TLS handshake: {error}. Check that this listener speaks TLS"
    return Result("FAIL", subject, why)


def _topic(
    settings: Settings,
    admin: KafkaAdminClient,
    reader: KafkaConsumer,
    topic: str,
    source: Source | None,
    identity: Identity | None,
) -> Iterator[Result]:
    subject, optional = f"topic {topic}", source is not None and source not in settings.sources
    if source and source.format not in formats.names():
        known = ", ".join(formats.names())
        yield Result("FAIL", subject, f"no format {source.format!r}; there are {known}")
        source = None
    (described,) = admin.describe_topics([topic])
    if (error := errors.for_code(described["error_code"])) is not errors.NoError:
        absent = error is errors.UnknownTopicOrPartitionError
        why = "does not exist" if absent else f"cannot be read: {error.__name__}"
        yield Result("note" if optional else "FAIL", subject, why)
        return
    if not (records := sampling.newest(reader, topic)):
        yield Result("note", subject, "holds no records yet")
        return
    found = sampling.understand(source, settings.ingest, records) if source else None
    refused = found.reasons.total() if found else 0
    if source and found and found.used > refused:
        age = format_duration(max(0, time.time() - max(r.timestamp for r in records) / 1000))
        text = f"{found.used} of the last {len(records)} records gave {some(sorted(found.kinds))}"
        yield Result("ok", subject, f"as {source.format}, {text}; the newest is {age} old")
    else:
        likely = sampling.guess(topic, settings.ingest, records)
        text = f'it seems to hold format = "{likely}"' if likely else "no format makes use of it"
        if source and found:
            counts = (
                f"{found.used} of the last {len(records)} records are of use as {source.format}"
            )
            text = counts if likely == source.format else f"{counts}; {text}"
        yield Result("FAIL" if source or not likely else "ok", subject, text)
    for reason, count in found.reasons.most_common(3) if found else ():
        yield Result("note", subject, f"{count} would be rejected: {reason}")
    if found and identity and (unknown := [d for d in found.devices if not identity.node(d)]):
        yield Result("note", subject, f"the topology does not yet name {some(sorted(unknown))}")
