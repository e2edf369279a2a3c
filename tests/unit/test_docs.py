"""The manual names every command and setting, and its links lead somewhere."""

import re
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel

from linkcast.cli import application
from linkcast.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
MANUAL = "\n".join(PAGES.values())


def setting_names(model):
    for name, field in model.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from setting_names(kind)


def anchors(text):
    headings = re.findall(r"^#+ (.+)$", text, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_setting_is_documented():
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", MANUAL, re.DOTALL))
    assert set(setting_names(Settings)) - set(re.findall(r"\w+", code)) == set()


def test_every_command_is_documented():
    commands = typer.main.get_command(application()).commands
    assert [name for name in commands if f"linkcast {name}" not in MANUAL] == []


def test_no_link_is_broken():
    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(PAGES[target])):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
