"""The `linkcast` command. Each module of `linkcast.commands` is the sub-command of its name."""

import os
import pkgutil
import signal
import sys
from importlib import import_module
from io import TextIOWrapper

import typer

from linkcast import commands

FAILED = 3  # 1 and 2 are answers: of `whatif`, and of a replay that misses its expectations


def application() -> typer.Typer:
    app = typer.Typer(
        help="Where congestion is, where it will be, and whether a link is safe to drain.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for found in pkgutil.iter_modules(commands.__path__):
        name = found.name.rstrip("_").replace("_", "-")
        command = import_module(f"{commands.__name__}.{found.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # The models' arrays are small. More threads gain little, and spin on a busy machine.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # As an exception, so that a private Postgres is stopped on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, TextIOWrapper):  # a name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(application()(standalone_mode=False))
    except typer.TyperException as error:  # left alone, a mistyped option would exit with 2
        error.show() if hasattr(error, "show") else print(error, file=sys.stderr)
        sys.exit(FAILED)
    except Exception as error:
        if (message := _explain(error)) is None:
            sys.excepthook(type(error), error, error.__traceback__)
        else:
            print(f"linkcast: {message}", file=sys.stderr)
        sys.exit(FAILED)


def _explain(error: Exception) -> str | None:
    """What to tell the user, unless this is a bug, whose traceback is worth more."""
    from kafka.errors import KafkaError

    from graphstore.database import OUTAGE
    from graphstore.errors import StoreError
    from ingest.errors import BadFileError
    from linkcast.errors import UsageError

    if isinstance(error, OUTAGE):
        return f"cannot use Postgres; check database.url: {getattr(error, 'orig', error)}"
    if isinstance(error, KafkaError):
        return f"cannot use Kafka; check the [kafka] settings: {error}"
    return (
        str(error) if isinstance(error, UsageError | BadFileError | StoreError | OSError) else None
    )
