"""The operator's console: its pages in `static/`, the map's layout, and HTML reports."""

from importlib.util import find_spec
from pathlib import Path

STATIC = Path(__file__).with_name("static")


def plotly_script() -> Path:
    """plotly's wheel carries its JavaScript, so no page needs the internet."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"
