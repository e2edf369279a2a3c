"""TLS, SASL and ACLs against the real Kafka and Postgres, and no secret in what is printed."""

import os
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.errors import KafkaError

from graphstore import outbox
from graphstore.database import OUTAGE, open_store, sql
from graphstore.errors import StoreError
from graphstore.private import throwaway_server, unprivileged_user
from ingest.clients import KafkaSettings
from ingest.playback import play
from linkcast import checks, settings
from linkcast.errors import UsageError
from linkcast.publisher import Publisher
from tests.conftest import require
from tests.support import live
from tests.support.broker import JARS, free_port, running_broker
from tests.support.processes import Daemon, Subscriber, linkcast
from tests.support.records import T0
from tests.support.waiting import running, wait_for

PASSWORD = "hunter2-sesame"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@pytest.fixture(scope="module")
def keys():
    """A folder with self-signed certificates for 127.0.0.1: server, client and stranger."""
    require(shutil.which("openssl"), "openssl")
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        for who in ("server", "client", "stranger"):
            request = f"""openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256
                -subj /CN={who} -addext subjectAltName=IP:127.0.0.1
                -keyout {who}.key -out {who}.crt"""
            subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
        pair = [(folder / f"server.{part}").read_text() for part in ("key", "crt")]
        (folder / "server.pem").write_text("".join(pair))
        if os.geteuid() == 0:
            shutil.chown(folder / "server.key", unprivileged_user().pw_uid)
        yield folder


@pytest.fixture(scope="module")
def guarded(keys):
    """A broker on which only the plaintext listener, which the tests use, may do everything."""
    require(JARS.is_dir(), "the Kafka jars: run `make test`")
    login = "org.apache.kafka.common.security.{}LoginModule required {};"
    scram = login.format("scram.Scram", "")
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "client.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
        "listener.name.login.plain.sasl.jaas.config": login.format(
            "plain.Plain", f'user_linkcast="{PASSWORD}"'
        ),
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    users = [f"--add-scram={name}=[name=linkcast,password={PASSWORD}]" for name in MECHANISMS[1:]]
    with running_broker(properties, {"LOGIN": "SASL_SSL", "MUTUAL": "SSL"}, users) as broker:
        yield broker


@pytest.fixture(scope="module")
def tls_postgres(keys):
    """The URL, less its TLS options, of a server that takes only TLS with a password."""
    port = free_port()
    rules = "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n"
    (keys / "hba.conf").write_text(rules)
    files = f"hba_file={keys}/hba.conf", f"ssl_cert_file={keys}/server.crt"
    tls = "ssl=on", f"ssl_key_file={keys}/server.key", "listen_addresses=127.0.0.1", f"port={port}"
    with throwaway_server((*files, *tls, "fsync=off")) as server:
        with psycopg.connect(server.url, port=port, autocommit=True) as admin:
            admin.execute(f"create user plain password '{PASSWORD}'")
            admin.execute("create database linkcast owner plain")
        yield f"postgresql://plain:{PASSWORD}@127.0.0.1:{port}/linkcast"


def login(broker, keys, **changes):
    given = {
        "brokers": f"127.0.0.1:{broker.ports['LOGIN']}",
        "security_protocol": "SASL_SSL",
        "username": "linkcast",
        "password": PASSWORD,
        "ca_file": keys / "server.crt",
    }
    return KafkaSettings(**given | changes)


def allow(broker, operation, kind, *names):
    acls = [
        ACL("User:linkcast", "*", operation, ACLPermissionType.ALLOW, ResourcePattern(kind, name))
        for name in names
    ]
    with KafkaSettings(brokers=broker.address).admin() as admin:
        assert not admin.create_acls(acls)["failed"]


def connects(kafka):
    try:
        with kafka.admin(bootstrap_timeout_ms=3000):
            return True
    except (KafkaError, OSError):
        return False


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_each_sasl_mechanism_logs_in_over_tls(guarded, keys, mechanism):
    wait_for(lambda: connects(login(guarded, keys, sasl_mechanism=mechanism)))


def test_a_wrong_password_or_certificate_is_refused_and_leaves_no_thread(guarded, keys):
    def mutual(who, host="127.0.0.1", trusted="server"):
        return KafkaSettings(
            brokers=f"{host}:{guarded.ports['MUTUAL']}",
            security_protocol="SSL",
            ca_file=keys / f"{trusted}.crt",
            cert_file=keys / f"{who}.crt",
            key_file=keys / f"{who}.key",
        )

    wait_for(lambda: connects(mutual("client")))
    before = set(threading.enumerate())
    wrong = (
        login(guarded, keys, password="wrong"),
        mutual("stranger"),
        mutual("client", trusted="stranger"),
        mutual("client", host="localhost"),  # which the certificate does not name
    )
    with ThreadPoolExecutor() as pool:
        assert not any(pool.map(connects, wrong))
    wait_for(lambda: set(threading.enumerate()) <= before, 10, "the clients' threads to end")


def test_check_names_the_setting_that_is_wrong(guarded, keys, database_url):
    def failures(**changes):
        kafka = login(guarded, keys, **changes)
        results = checks.run(settings.Settings(kafka=kafka, database={"url": database_url}), ())
        return " ".join(result.text for result in results if result.verdict == "FAIL")

    assert "certificate is not trusted" in failures(ca_file=keys / "stranger.crt")
    assert "credentials" in failures(password="wrong")


def test_postgres_is_verified_and_its_errors_hold_no_password(tls_postgres, keys):
    verified = f"{tls_postgres}?sslmode=verify-full&sslrootcert={keys}/server.crt"
    with open_store(verified, 1, 1) as store, store.engine.connect() as connection:
        assert sql(connection, "select ssl from pg_stat_ssl where pid = pg_backend_pid()").scalar()
    for url, cause in (
        (verified.replace("server.crt", "stranger.crt"), "certificate verify failed"),
        (f"{tls_postgres}?sslmode=disable", "no encryption"),
        (verified.replace(PASSWORD, f"{PASSWORD}x"), "password authentication failed"),
        (verified.replace(PASSWORD, f"p@{PASSWORD}"), "%40"),
        (verified.replace(PASSWORD, f"p@x/{PASSWORD}"), "%40"),
        (verified.replace("://", ":/"), "must look like"),
    ):
        with pytest.raises((StoreError, *OUTAGE), match=cause) as raised, open_store(url, 1, 1):
            pass
        assert PASSWORD not in str(raised.value)


def test_ingest_runs_with_the_documented_acls_and_secrets_from_files_and_logs_none(
    guarded, keys, tls_postgres, tmp_path
):
    plain, secure = KafkaSettings(brokers=guarded.address), login(guarded, keys)
    play(plain, live.history(T0, T0 + 1))
    allow(guarded, ACLOperation.READ, ResourceType.GROUP, secure.group)
    allow(guarded, ACLOperation.READ, ResourceType.TOPIC, "linkcast.topology", "linkcast.flows")
    (credentials := tmp_path / "credentials").mkdir()
    (credentials / "kafka.password").write_text(f"{PASSWORD}\n")
    (credentials / "database.url").write_text(
        f"{tls_postgres}?sslmode=verify-full&sslrootcert={quote(str(keys))}/server.crt\n"
    )
    config = tmp_path / "linkcast.toml"
    config.write_text(
        f'step = "1s"\n[kafka]\nbrokers = "{secure.brokers}"\nsecurity_protocol = "SASL_SSL"\n'
        f'username = "linkcast"\nca_file = "{secure.ca_file}"\n'
    )
    env = {"CREDENTIALS_DIRECTORY": str(credentials)}
    wrong = env | {"LINKCAST_KAFKA__PASSWORD": f"{PASSWORD}x"}
    with (
        Daemon(config, "ingest", env=env) as daemon,
        Daemon(config, "ingest", env=wrong) as failing,
    ):
        wait_for(lambda: daemon.metric("linkcast_records_total") == 2 * len(live.LINKS), 120)
        assert "linkcast.probes" in daemon.wait_for("topics_not_authorized")["topics"]
        assert "credentials" in failing.wait_for("kafka_unavailable")["error"]
        for process in (daemon, failing):
            shown = process.log + process.get("/readyz").text + process.get("/metrics").text
            assert PASSWORD not in shown


def test_a_forbidden_stream_or_an_oversized_message_holds_up_no_other(guarded, keys, store):
    plain = KafkaSettings(brokers=guarded.address, prefix="out")
    topics = [plain.topic(stream) for stream in ("alerts", "diagnoses", "scores")]
    with plain.admin() as admin:
        admin.create_topics(topics)
    allow(guarded, ACLOperation.WRITE, ResourceType.TOPIC, *topics[:2])
    bodies = (
        ("scores", b'{"n": 1}'),
        ("diagnoses", os.urandom(1_500_000)),
        ("diagnoses", b'{"n": 3}'),
        ("alerts", b'{"n": 4}'),
    )
    with store.engine.begin() as connection:
        outbox.append(
            connection, [outbox.Message(i, s, None, b) for i, (s, b) in enumerate(bodies)]
        )

    def column(statement):
        with store.engine.connect() as connection:
            return sql(connection, statement).scalars().all()

    publisher = Publisher(store, login(guarded, keys, prefix="out"), lambda: True)
    with running(publisher):
        wait_for(lambda: column("select stream from outbox") == ["scores"])
        assert publisher.problem() == "cannot publish scores"
        assert column("select topic from rejected") == ["out.diagnoses"]
        allow(guarded, ACLOperation.WRITE, ResourceType.TOPIC, topics[2])
        wait_for(lambda: not column("select stream from outbox"))
    for stream, number in (("scores", 1), ("diagnoses", 3), ("alerts", 4)):
        with Subscriber(plain, stream) as subscriber:
            subscriber.wait_for(n=number)


def test_settings_show_no_secret_when_printed_or_wrong(tmp_path):
    path, url = tmp_path / "linkcast.toml", f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/x"
    secure = f'[database]\nurl = "{url}"\n[kafka]\nusername = "me"\npassword = "{PASSWORD}"\n'
    path.write_text(secure + 'security_protocol = "SASL_SSL"')
    loaded = settings.load(path)
    assert PASSWORD not in repr(loaded) + loaded.model_dump_json()
    done = linkcast("migrate", "--config", path)
    assert "cannot use Postgres" in done.stderr
    assert PASSWORD not in done.stderr + done.stdout
    for text, cause in (
        (secure, "need security_protocol"),
        (secure.replace("password", "pasword"), "no such setting"),
        (secure.replace(f'"{PASSWORD}"', PASSWORD), "not TOML"),
    ):
        path.write_text(text)
        with pytest.raises(UsageError, match=cause) as raised:
            settings.load(path)
        assert PASSWORD not in str(raised.value)
