from enum import StrEnum
from typing import Annotated

import typer

from linkcast.commands import Config, prepare


class KindName(StrEnum):
    RGCN = "rgcn"
    GIC = "gic"
    SAGE = "sage"


def command(
    kind: Annotated[
        list[KindName] | None, typer.Option(help="Repeat it for several. [default: all enabled]")
    ] = None,
    until: Annotated[str, typer.Option(help="When the training window ends.")] = "now",
    config: Config = None,
) -> None:
    """Train now. Under torchrun, the workers share the steps.

    A new model serves only if it does no worse than the serving one on held-out data.
    """
    import time

    from linkcast.cli import FAILED
    from linkcast.text import parse_time

    settings, now = prepare(config), time.time()
    end = min(now, parse_time(until, now))

    from linkcast.training.kinds import KINDS
    from linkcast.training.manual import train_now

    enabled = [name for name, known in KINDS.items() if known.enabled(settings)]
    if not train_now(settings, list(dict.fromkeys(map(str, kind or enabled))), end):
        raise typer.Exit(FAILED)
