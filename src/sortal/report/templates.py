"""Filling in the pages that stand in `assets`."""

from html import escape
from importlib.resources import files
from string import Template


def asset(name: str) -> str:
    return (files("sortal.report") / "assets" / name).read_text("utf-8")


def fill(name: str, title: str, **markup: str) -> bytes:
    """Return a page with its title and its style. The caller makes the other fields safe."""
    style = asset("theme.css") + asset(f"{name}.css")
    page = Template(asset(f"{name}.html")).substitute(markup, title=escape(title), style=style)
    return page.encode(errors="replace")
