"""The files in deploy/, checked by the programs that would read them."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from importlib import import_module
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from prometheus_client import generate_latest

from linkcast import settings
from tests.conftest import require
from tests.support.processes import LINKCAST

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/linkcast"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def output_of(program, *arguments, env=None):
    require(shutil.which(program), f"{program}: run scripts/install-test-tools.sh")
    done = subprocess.run(
        [program, *arguments], capture_output=True, text=True, env=os.environ | (env or {})
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def unit(tmp_path):
    text = (DEPLOY / "systemd/linkcast.service").read_text()
    path = tmp_path / "linkcast.service"
    path.write_text(text.replace("/opt/linkcast/bin/linkcast", str(LINKCAST)))
    return path


def test_the_unit_verifies_without_a_warning_and_is_hardened(unit):
    assert "linkcast.service" not in output_of("systemd-analyze", "verify", unit)
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_the_units_credentials_become_settings_and_blank_ones_set_nothing(
    unit, tmp_path, monkeypatch
):
    (folder := tmp_path / "credentials").mkdir()
    for name in re.findall(r"SetCredential=(.*):\\n", unit.read_text()):
        (folder / name).write_text("\n")
    (folder / "database.url").write_text("postgresql://me:secret@db/linkcast\n")
    (folder / "ca.pem").write_text("not a setting")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(folder))
    loaded = settings.load(DEPLOY / "systemd/linkcast.toml")
    assert loaded.database.url.get_secret_value() == "postgresql://me:secret@db/linkcast"
    assert loaded.database.folder == Path("/var/lib/linkcast")
    assert loaded.kafka.password is loaded.api.token is None


def test_compose_accepts_its_file_and_linkcast_its_variables(monkeypatch):
    secrets = {"POSTGRES_PASSWORD": "p" * 24, "API_TOKEN": "t" * 24}
    arguments = "--file", DEPLOY / "compose.yaml", "config", "--format=json"
    services = json.loads(output_of("docker-compose", *arguments, env=secrets))["services"]
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", ())} == {"127.0.0.1"}
    for name, value in services["linkcast"]["environment"].items():
        monkeypatch.setenv(name, value)
    loaded = settings.load(None)
    assert loaded.api.token.get_secret_value() == secrets["API_TOKEN"]
    assert loaded.kafka.brokers in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_the_image_is_built_from_every_package_and_does_not_run_as_root():
    allowed = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)
    assert set(PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]) < set(allowed)
    assert all((ROOT / path).exists() for path in allowed)
    assert re.findall(r"^USER (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)[-1] == "10001:10001"


def rendered(*values):
    text = output_of("helm", "template", "net", CHART, "--set=image.repository=linkcast", *values)
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}


def test_the_chart_lints_and_fits_the_kubernetes_schemas():
    output_of("helm", "lint", "--strict", CHART, "--set=image.repository=linkcast")
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == PROJECT["project"]["version"]
    objects = rendered(
        "--set=secret.extraKeys={kafka.password},env[0].name=A,env[0].value=b",
        "--set=tolerations[0].key=k,nodeSelector.zone=z,image.pullSecrets[0].name=s",
    )
    for role in ("ingest", "scheduler", "api"):
        assert ("Deployment", f"net-linkcast-{role}") in objects
        assert ("PodDisruptionBudget", f"net-linkcast-{role}") in objects
    for found in objects.values():
        kubernetes_validate.validate(found, kubernetes_validate.latest_version(), strict=True)

    objects["Service", "net-linkcast"]["spec"]["portz"] = []
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(
            objects["Service", "net-linkcast"], kubernetes_validate.latest_version(), strict=True
        )


def test_each_pod_gets_valid_settings_and_only_the_api_its_token(tmp_path, monkeypatch):
    objects = rendered("--set=podMonitor.enabled=true")
    assert ("PodMonitor", "net-linkcast") in objects
    config = tmp_path / "linkcast.toml"
    config.write_text(objects["ConfigMap", "net-linkcast"]["data"]["linkcast.toml"])
    for role in ("ingest", "scheduler", "api"):
        pod = objects["Deployment", f"net-linkcast-{role}"]["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        (folder := tmp_path / role).mkdir()
        for item in pod["volumes"][1]["secret"]["items"]:
            (folder / item["path"]).write_text("s" * 24)
        with monkeypatch.context() as patch:
            for variable in container["env"]:
                patch.setenv(variable["name"], variable["value"])
            patch.setenv("CREDENTIALS_DIRECTORY", str(folder))
            loaded = settings.load(config)
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        assert container["args"] == ["run", f"--role={role}"]
        assert (loaded.health.host, loaded.health.port) == ("0.0.0.0", ports["health"])
        assert loaded.database.url
        assert bool(loaded.api.token) == (ports.get("api") == loaded.api.port) == (role == "api")


def test_the_alert_rules_fire_on_faults_and_not_on_a_takeover():
    output_of("promtool", "check", "rules", DEPLOY / "prometheus/rules.yaml")
    output_of("promtool", "test", "rules", DEPLOY / "prometheus/rules.test.yaml")


def test_rules_and_dashboard_hold_valid_queries_on_metrics_that_exist(tmp_path):
    for module in ("ingest.consumer", "linkcast.daemon", "linkcast.scheduler"):
        import_module(module)
    exposed = set(re.findall(r"# TYPE (\S+)", generate_latest().decode()))
    panels = json.loads((DEPLOY / "grafana/service.json").read_text())["panels"]
    queries = [re.sub(r"\$__\w+", "5m", t["expr"]) for panel in panels for t in panel["targets"]]
    as_rules = [{"record": f"panel:q{i}", "expr": query} for i, query in enumerate(queries)]
    path = tmp_path / "dashboard.yaml"
    path.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": as_rules}]}))
    output_of("promtool", "check", "rules", path)
    used = " ".join(queries) + (DEPLOY / "prometheus/rules.yaml").read_text()
    assert {name.removesuffix("_bucket") for name in re.findall(r"linkcast_\w+", used)} <= exposed
