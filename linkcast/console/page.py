"""A page of tables and charts that needs no other file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from linkcast.console import STATIC, plotly_script

_TEMPLATES = Environment(loader=PackageLoader("linkcast.console"), autoescape=True)


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Iterable[Sequence[object]]


def render(template: str, out: Path, **values: object) -> None:
    """Fill a template, which may hold the console's `styles` and the `plotly` script."""
    styles = "".join(path.read_text("utf-8") for path in sorted(STATIC.glob("*.css")))
    plotly = plotly_script().read_text("utf-8")
    page = _TEMPLATES.get_template(template).render(styles=styles, plotly=plotly, **values)
    out.write_text(page, "utf-8")


def write_page(out: Path, title: str, parts: Sequence[Table | Any], note: str = "") -> None:
    """`parts` are tables and plotly figures, in order.

    Tables are escaped here. plotly reads tags in a figure's text, so `html.escape` names there.
    """
    shown = [
        {"table": part}
        if isinstance(part, Table)
        else {"chart": part.to_html(full_html=False, include_plotlyjs=False)}
        for part in parts
    ]
    render("page.html", out, title=title, note=note, parts=shown)
