"""`make chaos`: faults under load, then proof that nothing was lost or counted twice.

The seed fixes the load, the order of faults, their victims and their delays. What each process is
doing at that moment is up to the machine.
"""

import argparse
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path

from tests.chaos import checks, faults
from tests.chaos.cluster import running_cluster


def full_plan(random, kills):
    """Every other fault twice, in among the kills."""
    plan = [faults.kill] * kills + [*faults.OTHERS] * 2
    random.shuffle(plan)
    return plan


def run(cluster, plan):
    """Prints its progress, then a table of what struck and what held."""
    struck = Counter()
    cluster.wait_until_working()
    for number, fault in enumerate(plan, 1):
        name = ": ".join(filter(None, (fault.__name__.replace("_", " "), fault(cluster))))
        struck[name] += 1
        print(f"{number}/{len(plan)} {name}", flush=True)
    held = {check.__name__.replace("_", " "): check(cluster) for check in checks.ALL}
    for header, rows in (("Fault | Times", sorted(struck.items())), ("Check | Held", held.items())):
        print(f"\n| {header} |\n|---|---|", *(f"| {a} | {b} |" for a, b in rows), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    folder = Path(tempfile.mkdtemp(prefix="linkcast-chaos-"))
    print(f"Seed {arguments.seed}. If a check fails, the logs stay in {folder}.", flush=True)
    with running_cluster(folder, arguments.seed) as cluster:
        run(cluster, full_plan(cluster.random, arguments.kills))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
