import json
import time

from typer.testing import CliRunner

from linkcast.cli import application
from tests.support import collectors as sent
from tests.support.broker import free_port
from tests.support.collectors import A, C, chain, on, settings_for
from tests.support.records import ingest, native


def linkcast(*arguments):
    result = CliRunner().invoke(application(), list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output


def source(topic, format_):
    return f'[[sources]]\ntopic = "{topic}"\nformat = "{format_}"\n'


def test_check_says_what_it_understood_and_what_a_misread_topic_holds(kafka, write_config):
    now = int(time.time())
    good, wrong, unlisted, absent = map(kafka.topic, ("good", "wrong", "unlisted", "absent"))
    held = {
        good: [sent.goflow2(now)] * 3 + [b"?"],
        wrong: [sent.snmp(now, ifHCOutOctets=5)],
        unlisted: [sent.pmacct(now - 61)],
    }
    with kafka.admin() as admin:
        admin.create_topics(list(held))
    with kafka.producer() as producer:
        for topic, values in held.items():
            for value in values:
                producer.send(topic, value)
    code, output = linkcast("check", "-c", write_config(source(good, "goflow2"), kafka))
    assert code == 0, output
    assert f"ok    topic {good}: as goflow2, 3 of the last 4 records gave flows" in output
    assert "1 would be rejected: neither JSON" in output and f"does not yet name {A}" in output
    config = write_config(source(wrong, "gnmic") + source(absent, "mtr"), kafka)
    code, output = linkcast("check", "-c", config, "--topic", unlisted)
    assert code == 1
    assert 'are of use as gnmic; it seems to hold format = "telegraf"' in output
    assert f"FAIL  topic {absent}: does not exist" in output
    assert f'ok    topic {unlisted}: it seems to hold format = "pmacct"' in output


def test_check_tells_a_closed_port_from_a_listener_without_tls_and_shows_no_secret(
    broker, tmp_path
):
    closed, config = f"127.0.0.1:{free_port()}", tmp_path / "linkcast.toml"
    config.write_text(
        f'[database]\nurl = "postgresql://me:sesame@{closed}/db"\n'
        f'[kafka]\nbrokers = "{closed},{broker.address}"\nsecurity_protocol = "SSL"\n'
    )
    code, output = linkcast("check", "-c", config)
    assert (code, "sesame" in output, "FAIL  Postgres" in output) == (1, False, True)
    assert f"{closed}: cannot be reached" in output
    assert f"{broker.address}: no TLS handshake" in output


def test_status_names_what_is_unmatched_silent_rejected_and_unprobed(store, write_config):
    now = int(time.time()) - 600
    messages = [*chain(time=now), on("goflow2", now, sent.goflow2(now)), on("mtr", now, b"\x1b[2J")]
    messages += [native("probes", now, src="a", dst="b", sent=9, received=9)]
    ingest(store, messages, settings_for())
    config = write_config(source("goflow2", "goflow2"))
    _, output = linkcast("status", "-c", config)
    for expected in (A, C, "alias,node", "0.0% are mapped", "malformed", "no probe crosses", "c>b"):
        assert expected in output
    found = json.loads(linkcast("status", "--json", "-c", config)[1])
    assert (len(found["health"]["silent"]), found["probes"]["uncovered"]) == (
        4,
        ["b>a", "b>c", "c>b"],
    )


def test_records_read_with_the_wrong_format_are_listed_then_stored_by_a_retry(store, write_config):
    now = int(time.time())
    ingest(store, [on("mtr", now, sent.goflow2(now)), on("mtr", now, b"\x1b[2J")], settings_for())
    config = write_config(source("mtr", "goflow2"))
    assert "missing required field `report`" in linkcast("rejected", "-c", config)[1]
    listed = linkcast("rejected", "list", "--reason", "malformed", "-c", config)[1]
    assert ("?[2J" in listed, "sampler_address" in listed) == (True, False)
    assert "1 stored, 1 still rejected" in linkcast("rejected", "retry", "-c", config)[1]
    assert "0 stored, 1 still rejected" in linkcast("rejected", "retry", "-c", config)[1]
