from typing import TYPE_CHECKING, Annotated

import typer

from linkcast.commands import Config, prepare

if TYPE_CHECKING:
    from graphstore.models import ModelVersion

command = typer.Typer(help="List model versions, pin one, or roll back.", rich_markup_mode=None)
KindName = Annotated[str, typer.Argument(help="rgcn or gic")]


@command.callback(invoke_without_command=True)
def show(context: typer.Context, config: Config = None) -> None:
    context.obj = config
    if context.invoked_subcommand:
        return
    from graphstore import models
    from linkcast.connect import connect
    from linkcast.terminal import print_table

    with connect(prepare(config)) as store, store.engine.connect() as connection:
        versions = models.versions(connection)
    if not versions:
        print("No model yet, so baselines answer. Training starts once there is a day of history.")
        return
    header = ("Model", "State", "Trained for", "Why", "History", "Held-out error")
    print_table("Models", header, map(_row, versions))


def _row(model: "ModelVersion") -> tuple[object, ...]:
    from linkcast.text import rfc3339
    from netmodel.settings import format_duration

    state = "pinned" if model.pinned else "serving" if model.serving else model.status
    report = model.report
    result = report.get("error", "" if model.status == "training" else "nothing to score")
    if "error" not in report and report.get("validation") and report.get("rival_validation"):
        own, rival = report["validation"]["error"], report["rival_validation"]["error"]
        result = f"{own:.4g}, against {rival:.4g} for {report['rival']}"
    history = format_duration(model.history)
    return model.name, state, rfc3339(model.boundary), model.reason, history, result


def _choose(context: typer.Context, config: Config, action: str, name: str) -> None:
    from linkcast.connect import connect
    from linkcast.training import choice

    with connect(prepare(config or context.obj)) as store, store.engine.begin() as connection:
        print(getattr(choice, action)(connection, name))


@command.command()
def pin(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="Such as rgcn-3.")],
    config: Config = None,
) -> None:
    """Serve this version until it is unpinned. Training goes on."""
    _choose(context, config, "pin", model)


@command.command()
def unpin(context: typer.Context, kind: KindName, config: Config = None) -> None:
    """Let the next model that does no worse replace the pinned one."""
    _choose(context, config, "unpin", kind)


@command.command()
def rollback(context: typer.Context, kind: KindName, config: Config = None) -> None:
    """Pin the version that was promoted before the serving one."""
    _choose(context, config, "roll_back", kind)
