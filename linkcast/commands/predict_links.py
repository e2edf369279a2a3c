from pathlib import Path
from typing import Annotated

import typer


def command(
    edges: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="The known edges: src, dst.")
    ],
    pairs: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, help="The pairs to score: src, dst.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The pairs, with their probability.")],
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Another draw of the training.")] = 0,
) -> None:
    """Learn from a directed edge list which other pairs of nodes are linked too.

    The probabilities are for a list of pairs of which half are edges.
    """
    import polars as pl

    from ingest.files.table import Column, read_table
    from ingest.files.writing import write_table
    from linkcast.errors import UsageError

    if out.exists() and (out.samefile(edges) or out.samefile(pairs)):
        raise UsageError(f"--out would overwrite {out}, which is an input")
    if not out.parent.is_dir():
        raise UsageError(f"cannot write {out}: there is no folder {out.parent}")
    columns = (
        Column("src", aliases=("source", "from", "FromNodeId")),
        Column("dst", aliases=("target", "destination", "to", "ToNodeId")),
    )
    known, asked = read_table(edges, columns), read_table(pairs, columns)
    names = pl.Enum(pl.concat([*known, *asked]).unique().sort())
    numbered = (t.select(pl.all().cast(names).to_physical().cast(pl.Int64)) for t in (known, asked))

    from forecaster.linkprediction.missing import UnfitGraphError, predict_missing
    from linkcast.terminal import show_progress

    with show_progress(1) as update:
        try:
            probability = predict_missing(
                next(numbered).to_numpy(writable=True),
                next(numbered).to_numpy(writable=True),
                seed,
                lambda done, steps: update(done / steps, "learning"),
            )
        except UnfitGraphError as error:
            raise UsageError(f"cannot learn from {edges}: {error}") from None
    write_table(out, asked.with_columns(probability=probability.round(6)))
