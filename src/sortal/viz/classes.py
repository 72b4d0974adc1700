"""The page on which a user checks the labels that were spread."""

import polars as pl

from sortal._utils.chunks import evenly_spaced
from sortal.preprocessing.base import PreparedData
from sortal.viz.gallery import MAX_ROWS, Card, Row, make_previews, render_gallery

SHOWN = 8  # items in a row
SHOWN_NUMBERS = 48


def render_classes(name: str, table: pl.DataFrame, prepared: PreparedData) -> bytes:
    """Show some items of each class. `table` is that of `sortal classify`."""
    table = table.with_columns(row=prepared.kept)
    if "value" in table.columns:
        summary = "Items from the lowest value to the highest, each with its standard deviation."
        shown = table.sort("value")[evenly_spaced(len(table), SHOWN_NUMBERS)]
        rounded = zip(shown["value"].round_sig_figs(4), shown["std"].round_sig_figs(2), strict=True)
        notes = [f"{value:,.12g} ± {std:,.12g}" for value, std in rounded]
        groups = {"": shown.with_columns(note=pl.Series(notes))}
    else:
        summary = "Items of each class, from the surest to the least sure."
        groups = _by_class(table)
    previews = iter(make_previews(prepared, pl.concat(groups.values())["row"].to_numpy()))
    rows = [
        Row(
            [Card(str(id), note, next(previews)) for id, note in shown["id", "note"].rows()],
            title=title,
        )
        for title, shown in groups.items()
    ]
    return render_gallery(f"Labels for {name}", summary, rows)


def _by_class(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    sureness = pl.format("{}%", (100 * pl.col("confidence")).round().cast(int))
    table = table.with_columns(note=pl.when("given").then(pl.lit("given")).otherwise(sureness))
    table = table.sort("given", "confidence", descending=True, maintain_order=True)
    parts = sorted(table.partition_by("label"), key=len, reverse=True)[:MAX_ROWS]
    groups = {f"{part['label'][0]} ({len(part):,})": part for part in parts}
    if "unfamiliar" in table.columns and len(strange := table.filter("unfamiliar")):
        groups[f"Like no labelled class: {len(strange):,}"] = strange
    return {title: part[evenly_spaced(len(part), SHOWN)] for title, part in groups.items()}
