"""How fast `linkcast import` and `linkcast export` are, beside Postgres's own COPY.

Each is timed as a whole command, start-up included, on a server with its default durability.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psycopg

from bench.datasets import DATA
from graphstore.database import open_store
from graphstore.private import throwaway_server
from linkcast.terminal import show_progress
from netmodel.settings import DAY
from netmodel.simulated import demands_over_time

STEP = 300
TIMES = "%Y-%m-%dT%H:%M:%SZ"
# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_files(folder, links, days):
    """Simulated loads up to the present, in each layout."""
    rng, end = np.random.default_rng(0), int(time.time()) // STEP * STEP
    times = np.arange(end - days * DAY, end, STEP)
    ends = [(f"r{n // 4:04}", f"r{(n // 4 + n % 4 + 1) % (links // 4):04}") for n in range(links)]
    pl.DataFrame(ends, ["src", "dst"], orient="row").with_columns(
        capacity=pl.lit("100G"), metric=10, directed=True
    ).write_csv(folder / "links.csv")
    loads = demands_over_time(rng.lognormal(22, 1, links), times, STEP, rng).astype(np.int64)
    wide = pl.DataFrame(loads, [">".join(pair) for pair in ends], orient="row")
    wide.insert_column(0, pl.Series("time", times * 1000).cast(pl.Datetime("ms", "UTC")))
    wide.write_csv(folder / "wide.csv", datetime_format=TIMES)
    long = wide.unpivot(index="time", variable_name="link", value_name="bps").sort("time")
    long.write_parquet(folder / "long.parquet")
    long.write_csv(folder / "long.csv", datetime_format=TIMES)
    return len(long)


def run(url, *arguments):
    """Seconds and peak MB of one command."""
    command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    env = os.environ | {"LINKCAST_DATABASE__URL": url}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    seconds, kilobytes = map(float, done.stdout.split()[-2:])
    return seconds, kilobytes / 1024


def copy(url, path, key):
    """Seconds to COPY a long CSV into a table with a row for each value, then to add any key."""
    began = time.perf_counter()
    with psycopg.connect(url) as connection, path.open("rb") as file:
        connection.execute("create table loads (time timestamptz, link text, bps real)")
        with connection.cursor().copy("copy loads from stdin (format csv, header)") as stream:
            while block := file.read(1 << 20):
                stream.write(block)
        if key:
            connection.execute("set maintenance_work_mem = '1GB'")
            connection.execute("alter table loads add primary key (link, time)")
    return time.perf_counter() - began


def measure(new_database, folder, values):
    """Rows of (what, values, seconds, peak MB)."""
    linkcast = "-m", "linkcast"
    for name, what in (
        ("long.parquet", "Parquet"),
        ("wide.csv", "CSV, a column a link"),
        ("long.csv", "CSV"),
    ):
        files, url = (folder / "links.csv", folder / name), new_database()
        yield f"import, {what}", values, *run(url, *linkcast, "import", *files)
    yield "import, the same CSV again", values, *run(url, *linkcast, "import", *files)
    for name, what in (("out.parquet", "Parquet"), ("out.csv", "CSV")):
        yield (
            f"export, {what}",
            values,
            *run(url, *linkcast, "export", "loads", "-o", folder / name),
        )
    yield "peer: COPY of the CSV, no key", values, copy(new_database(), files[1], False), None
    yield "peer: COPY of the CSV, then a key", values, copy(new_database(), files[1], True), None
    parse = f"import polars; polars.read_csv({str(files[1])!r}, try_parse_dates=True)"
    yield "limit: polars only reads the CSV", values, *run(url, "-c", parse)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=2000)
    parser.add_argument("--days", type=int, default=14)
    options, rows = parser.parse_args(), []
    with (
        throwaway_server(options=()) as server,
        psycopg.connect(server.url, autocommit=True) as admin,
        tempfile.TemporaryDirectory() as scratch,
        show_progress(19) as update,
    ):

        def new_database():
            admin.execute("drop database if exists timed")
            admin.execute("create database timed")
            url = server.url.replace("/postgres?", "/timed?")
            with open_store(url, STEP, STEP):
                return url

        for links, days in ((40, 1), (options.links, options.days)):
            values = write_files(Path(scratch), links, days)
            for row in measure(new_database, Path(scratch), values):
                rows.append((f"{links:,} links, {days}d", *row))
                update(len(rows), f"{links:,} links: {row[0]}")
        if (abilene := DATA / "abilene").is_dir():
            values = len(pl.read_parquet(abilene / "demands.parquet"))
            timed = run(new_database(), "-m", "linkcast", "import", abilene)
            rows.append(("Abilene, 56d", "import, and route the demands", values, *timed))
    print("| Data | Command | Values | Seconds | Values a second | Peak MB |")
    print("|---|---|--:|--:|--:|--:|")
    for data, what, values, seconds, memory in rows:
        peak = f"{memory:,.0f}" if memory else ""
        print(
            f"| {data} | {what} | {values:,} | {seconds:.1f} | {values / seconds:,.0f} | {peak} |"
        )


if __name__ == "__main__":
    main()
