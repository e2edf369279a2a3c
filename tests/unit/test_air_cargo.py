"""The example of a series that sits on a node."""

import runpy
from pathlib import Path


def test_backlogs_are_forecast_better_than_by_repeating_the_past():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "air_cargo.py"))
    errors = example["main"](effort=0.03)
    assert errors["RGCN"] < min(errors["The latest backlog"], errors["The same hour yesterday"])
