from tests.support.processes import linkcast


def test_the_demo_catches_every_incident_and_says_that_it_is_simulated(tmp_path):
    demo = linkcast("demo", cwd=tmp_path)
    assert demo.returncode == 0, demo.stderr
    assert "SIMULATED" in demo.stdout
    assert "MISSED" not in demo.stdout
    for alert in ("maintenance_unsafe", "congestion_diagnosed", "telemetry_stale"):
        assert alert in demo.stdout
    assert (tmp_path / "out/demo/report.html").stat().st_size > 10_000
