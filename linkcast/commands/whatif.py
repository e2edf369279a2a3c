from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from linkcast.commands import Config, prepare

_EXIT = {"safe": 0, "unsafe": 1, "unknown": 2}


def _many(flag: str, help_: str, metavar: str = "NAME") -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{help_} Repeatable.", show_default=False)


Names = list[str] | None
Text = str | None


def command(
    links: Annotated[Names, _many("--link", "Take out a link, an edge port or a bundle.")] = None,
    circuits: Annotated[Names, _many("--circuit", "Take out a circuit.")] = None,
    nodes: Annotated[Names, _many("--node", "Take out a node.")] = None,
    sites: Annotated[Names, _many("--site", "Take out every node of a site.")] = None,
    srlgs: Annotated[Names, _many("--srlg", "Take out a shared-risk group.")] = None,
    metrics: Annotated[Names, _many("--metric", "Set a metric.", "LINK=N")] = None,
    capacities: Annotated[Names, _many("--capacity", "Set a capacity.", "LINK=100G")] = None,
    one_way: Annotated[bool, typer.Option("--one-way", help="Only the direction named.")] = False,
    start: Annotated[Text, typer.Option(help="now (default), +2h or 2026-01-31T22:00Z.")] = None,
    end: Annotated[Text, typer.Option(help="At most 14 days from now.")] = None,
    duration: Annotated[Text, typer.Option(help="In place of --end. Default: 1h.")] = None,
    growth: Annotated[float, typer.Option(help="A factor on all traffic, such as 1.2.")] = 1.0,
    demands: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Use this matrix: src, dst, bps."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The matrix's decimal mark.")
    ] = None,
    maintenance: Annotated[
        Text, typer.Option(metavar="ID", help="Recheck this booking, or try it changed.")
    ] = None,
    until: Annotated[Text, typer.Option(help="Rank the windows from --start to this.")] = None,
    windows: Annotated[int, typer.Option(help="How many to rank.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    config: Config = None,
) -> None:
    """Is it safe to take this out of service? Exit: 0 safe, 1 unsafe, 2 unknown, 3 failure."""
    from linkcast import whatif_text
    from linkcast.connect import connect
    from linkcast.reader import Reader
    from linkcast.whatif import ask

    settings = prepare(config)
    request = whatif_text.request_from(
        {"links": links, "circuits": circuits, "nodes": nodes, "sites": sites, "srlgs": srlgs}
        | {"one_way": one_way, "start": start, "end": end, "duration": duration}
        | {"growth": growth, "maintenance": maintenance, "until": until, "windows": windows}
        | {"metrics": whatif_text.values_by_name(metrics)}
        | {"capacities": whatif_text.values_by_name(capacities)}
        | {"demands": demands and whatif_text.read_demands(demands, decimal)}
    )
    with connect(settings) as store:
        answer = ask(Reader(store, settings), request)
    if as_json:
        print(answer.model_dump_json())
    else:
        whatif_text.print_answer(answer)
    raise typer.Exit(_EXIT[answer.verdict])
