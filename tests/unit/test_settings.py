import pytest

from linkcast import settings
from linkcast.errors import UsageError


@pytest.fixture
def load(tmp_path):
    def run(text):
        path = tmp_path / "linkcast.toml"
        path.write_text(text)
        return settings.load(path)

    return run


def test_a_variable_overrides_one_key_and_leaves_the_rest_of_its_table(load, monkeypatch):
    monkeypatch.setenv("LINKCAST_TRAINING__EVERY", "1h30m")
    training = load('\ufeff[training]\nevery = "2d"\nwindow = "7d"\n').training
    assert (training.every, training.window) == (5400, 7 * 86_400)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[forecast]\nhorizn = '6h'", "forecast.horizn: no such setting"),
        ("stepp = '5m'", "stepp: no such setting"),
        ("step = '5 minutes'", "step: '5 minutes' is not a duration"),
        ("step = '7m'", "must divide a day"),
        ("[forecast]\nevery = '7m'", "multiple of step"),
        ("[congestion]\nutilization = 90", "congestion.utilization"),
        ("step = 5m", "is not TOML"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)
