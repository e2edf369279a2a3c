"""One module for each sub-command, whose `command` is a function or a group of them.

They import the rest of linkcast inside that function, so that `--help` answers at once.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from linkcast.settings import Settings

Config = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", envvar="LINKCAST_CONFIG", exists=True, dir_okay=False, help="A TOML file."
    ),
]


def prepare(config: Path | None) -> "Settings":
    """Load the settings, and log only what is wrong."""
    import logging

    from linkcast import logs, settings

    logs.configure(logging.WARNING)
    return settings.load(config)
