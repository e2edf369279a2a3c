from pathlib import Path
from typing import Annotated

import typer

from linkcast.commands import Config, prepare


def command(
    recording: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    shift: Annotated[
        bool, typer.Option(help="Move all times by whole steps, so that the recording ends now.")
    ] = False,
    live: Annotated[
        str | None,
        typer.Option(help="Shift so that this much of its end, such as 10m, plays in real time."),
    ] = None,
    config: Config = None,
) -> None:
    """Send a recording to its Kafka topics."""
    import time

    from ingest.playback import play, shifted
    from ingest.recording import Recording
    from linkcast.errors import UsageError
    from linkcast.state import TOPIC
    from linkcast.terminal import counted
    from linkcast.text import parse_time

    settings, stored = prepare(config), Recording(recording)
    messages = (message for message in stored if message.topic != TOPIC)
    if shift or live:
        ends = {message.topic: message.timestamp for message in stored if message.topic != TOPIC}
        native = {s.topic for s in settings.all_sources if s.format.startswith("native")}
        if others := ", ".join(sorted(ends.keys() - native)):
            raise UsageError(f"only native messages can be shifted, and {others} holds others")
        gap = parse_time(f"+{live or '0s'}", time.time()) - max(ends.values(), default=0) / 1000
        seconds = int(gap // settings.step * settings.step)
        messages = (shifted(message, seconds) for message in messages)
    print(f"Sent {play(settings.kafka, counted(messages, 'sent', stored.count())):,} messages.")
