"""Settings of the store: the `[database]` and `[retention]` tables."""

import os
from pathlib import Path

from pydantic import Field, SecretStr

from netmodel.settings import DAY, Period, Section


def _default_folder() -> Path:
    # Root's Postgres runs as another user, who cannot reach root's home.
    if os.geteuid() == 0:
        return Path("/var/lib/linkcast")
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "linkcast"


class DatabaseSettings(Section):
    url: SecretStr | None = None  # without one, a private Postgres runs in `folder`
    folder: Path = Field(default_factory=_default_folder)


class RetentionSettings(Section):
    enabled: bool = True
    series: Period = 90 * DAY  # raised to the training window if that is longer
    forecasts: Period = 2 * DAY
    rejected: Period = 7 * DAY
    alerts: Period = 90 * DAY
    models: int = Field(20, ge=1)  # of each kind, besides the one that serves
