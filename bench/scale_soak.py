"""Memory and database size over a long replay: `python -m bench.scale_soak`."""

import argparse
import logging

from bench.gic_scenarios import markdown
from bench.scale_service import memory
from graphstore import database
from linkcast import logs
from linkcast.offline import replay_store
from linkcast.replay import Replay, Tally
from linkcast.settings import Settings
from linkcast.simulation import Script, Simulation, Span
from linkcast.terminal import show_progress
from netmodel.settings import DAY

_START, _EVERY = 1_767_225_600, 5
# History is kept for three weeks, so that 60 days show retention at work. Trainings are short.
_SETTINGS = {
    "retention": {"series": "21d"},
    "forecast": {"every": "30m"},
    "rgcn": {"effort": 0.02},
    "gic": {"effort": 0.02},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=60)
    days, settings, rows = parser.parse_args().days, Settings(**_SETTINGS), []
    logs.configure(logging.WARNING)
    incidents = (Span(_START + day * DAY, _START + day * DAY + 7200) for day in (8, 16, 24))
    script = Script(Span(_START, _START + days * DAY), settings.step, _START, *incidents)
    with replay_store(settings) as store, show_progress(days) as update:

        def note(tally: Tally) -> None:
            day = (tally.clock - _START) / DAY
            update(day, f"day {day:.0f}")
            if day >= _EVERY * (len(rows) + 1):
                with store.engine.connect() as connection:
                    sizes = database.size(connection) / 1e6, 1000 * memory(field="VmRSS")
                rows.append((int(day), f"{tally.messages:,}", *(f"{mb:.0f}" for mb in sizes)))

        Replay(store, settings, lambda _: None, progress=note).run(Simulation(script))
    print("Simulated telemetry on sndlib/polska.\n")
    print(markdown(("Day", "Messages", "Database, MB", "Memory, MB"), rows))


if __name__ == "__main__":
    main()
