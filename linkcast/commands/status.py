from typing import Annotated

import typer

from linkcast.commands import Config, prepare


def command(
    config: Config = None,
    everything: Annotated[bool, typer.Option("--all", help="List every row.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what is arriving, what cannot be matched or used, and how to mend that."""
    import time

    from linkcast import status
    from linkcast.connect import connect

    settings = prepare(config)
    with connect(settings) as store:
        found = status.gather(store, settings, time.time())
    if as_json:
        print(status.as_json(found))
    else:
        status.show(found, None if everything else 15)
