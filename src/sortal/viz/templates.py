"""Filling in the pages that stand in `assets`."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template


def asset(name: str) -> str:
    return (files("sortal.viz") / "assets" / name).read_text("utf-8")


def fill(name: str, title: str, scripts: Sequence[str] = (), **markup: str) -> bytes:
    """Return a page with its title, style and scripts. The caller makes the other fields safe."""
    title, script = escape(title), "\n".join(map(asset, scripts))
    page = Template(asset("shell.html")).substitute(
        title=title,
        style=asset("theme.css") + asset(f"{name}.css"),
        body=Template(asset(f"{name}.html")).substitute(markup, title=title),
        script=f'<script type="module">{script}</script>' if scripts else "",
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode(errors="replace")
