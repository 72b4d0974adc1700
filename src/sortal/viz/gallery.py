"""The gallery: one HTML file of search results or duplicates, with no script."""

import base64
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np
import polars as pl

from sortal._utils.types import Ints
from sortal.io.outputs import optional
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.encoders.thumbnails import make_thumbnails
from sortal.viz.display import DisplayData
from sortal.viz.previews import SEPARATOR, captions
from sortal.viz.templates import fill

MAX_ROWS, MAX_CARDS = 200, 20  # on the page, and in a row
TEXT = b"\0"  # starts a preview that is text; any other is a WebP file


class Card(NamedTuple):
    """An item: its name, a word or figure about it, and its preview."""

    name: str
    note: str
    preview: bytes

    @property
    def caption(self) -> str:
        """The preview's text, if it is one."""
        return self.preview[1:].decode(errors="replace") if self.preview.startswith(TEXT) else ""


class Row(NamedTuple):
    """Cards side by side, under any `title`. The first stands out, and `n_more` are not shown."""

    cards: Sequence[Card]
    n_more: int = 0
    title: str = ""


def make_previews(prepared: PreparedData, wanted: Ints | None = None) -> list[bytes]:
    """Return a thumbnail or a caption of each item, or each `wanted`. It may be empty."""
    wanted = np.arange(len(prepared)) if wanted is None else wanted
    rows = np.flatnonzero(np.isin(prepared.kept, wanted))
    made: Sequence[bytes | None] = []
    with optional("the items' previews"):
        display = DisplayData.of(prepared, rows=rows)
        if display.pictures is not None:
            made = make_thumbnails(display.pictures, np.arange(len(rows)))
        elif display.columns:
            texts = captions(display.table, rows[:0], budget=2**62).str.strip_chars(SEPARATOR)
            texts = texts.str.replace_all(f"{SEPARATOR}+", " · ")
            made = (TEXT.decode() + texts).cast(pl.Binary).to_list()
    if not made:
        return [b""] * len(wanted)
    by_row = dict(zip(prepared.kept[rows].tolist(), made, strict=False))
    return [by_row.get(row) or b"" for row in wanted.tolist()]


def render_gallery(title: str, summary: str, rows: Sequence[Row]) -> bytes:
    """Return the page. Users' text is escaped, and the page may run no script."""
    return fill("gallery", title, summary=escape(summary), rows="\n".join(map(_row, rows)))


def _row(row: Row) -> str:
    kind = "texts" if any(card.caption for card in row.cards) else "tiles"
    more = f'<li class="more">and {row.n_more:,} more</li>' if row.n_more else ""
    title = f' data-title="{escape(row.title)}"' if row.title else ""
    return f'<ul class="{kind}"{title}>{"".join(map(_card, row.cards))}{more}</ul>'


def _card(card: Card) -> str:
    if card.preview[8:12] == b"WEBP" and not card.caption:
        source = f"data:image/webp;base64,{base64.b64encode(card.preview).decode()}"
        shown = f'<img src="{source}" alt="">'
    else:
        shown = f"<p>{escape(card.caption)}</p>"
    return f"<li>{shown}<span>{escape(card.name)}</span><b>{escape(card.note)}</b></li>"
