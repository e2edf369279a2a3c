from pathlib import Path
from typing import Annotated

import typer

from linkcast.commands import prepare


def command(
    out: Annotated[Path, typer.Option(file_okay=False, help="A folder for the results.")] = Path(
        "out/demo"
    ),
    topology: Annotated[str, typer.Option(help="A topohub name.")] = "sndlib/polska",
    serve: Annotated[bool, typer.Option(help="Then serve the console on its data.")] = False,
) -> None:
    """Run three simulated days through the pipeline, and show what was caught."""
    from linkcast import demo
    from linkcast.api import server
    from linkcast.offline import replay_store, replay_to_folder
    from linkcast.reader import Reader
    from linkcast.scorecard import print_scorecard, read_stream
    from linkcast.settings import Settings
    from linkcast.simulation import Simulation
    from linkcast.terminal import print_table

    prepare(None)
    settings, simulation = Settings.model_validate(demo.SETTINGS), Simulation(demo.SCRIPT, topology)
    print(f"SIMULATED telemetry on a real topology ({topology}, from topohub).\n", flush=True)
    messages = list(simulation)
    with replay_store(settings) as store:
        tally = replay_to_folder(store, settings, messages, len(messages), out)
        print_scorecard(store, tally, out)
        found = demo.findings(simulation, settings, list(read_stream(out, "alerts")))
        print_table("What was caught (simulated)", ("Incident", "When", "Alert", "Fired"), found)
        if serve:
            server.serve(Reader(store, settings, lambda: tally.clock))
