"""The one list of what counts as a missing value."""

import polars as pl

MISSING = r"|n/?a|n\.a\.|nan|nat|<na>|null|\\n|[-–—?]+|\.|#n/a|#[a-z/0]+[!?]"


def filled(cells: pl.Series, *, keep_none: bool = False) -> pl.Series:
    """Return cells as trimmed text, with null for each way of writing a missing value.

    With `keep_none`, the word "none" stays: among labels it can be a class.

    >>> filled(pl.Series([" a ", "N/A", "None", "#DIV/0!"])).to_list()
    ['a', None, None, None]
    """
    text = cells.cast(pl.String)
    if text.cast(pl.Float64, strict=False).is_finite().sum() == text.count():
        return text  # plain numbers need no search
    text = text.str.strip_chars()
    pattern = f"(?i)^({MISSING}{'' if keep_none else '|none'})$"
    return text.set(text.str.contains(pattern).fill_null(False), None)
