from pathlib import Path
from typing import Annotated

import typer


def command(
    topic: Annotated[
        str | None, typer.Argument(help="Such as alerts or flows. [default: all]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write a file for each to this folder.")
    ] = None,
) -> None:
    """Print the JSON Schemas of the native messages."""
    import json

    from linkcast.errors import UsageError
    from linkcast.schemas import schemas

    found = schemas()
    if topic:
        name = topic.rpartition(".")[2]
        if name not in found:
            raise UsageError(f"no topic {topic!r}; there are {', '.join(found)}")
        found = {name: found[name]}
    if not out:
        print(json.dumps(found[name] if topic else found, indent=2))
        return
    out.mkdir(parents=True, exist_ok=True)
    for name, schema in found.items():
        (out / f"{name}.schema.json").write_text(json.dumps(schema, indent=2) + "\n")
    print(f"Wrote {', '.join(found)} to {out}.")
