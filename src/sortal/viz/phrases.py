"""Phrases of one to three words that could stand in a cluster's name."""

import numpy as np
import polars as pl

from sortal._utils.types import Floats, Ints
from sortal.preprocessing.roles import UNSPACED

MAX_PHRASES = 20_000
START = 500  # characters of each text
TOKEN = rf"{UNSPACED}|[\pL\pM--{UNSPACED}]+(?:'\pL+)?[#+]*|[.,;:!?()\n]|\d+"
# A phrase neither starts nor ends with one of these.
FILLERS = """a able about ago also am an and any anything are as at be because been being but by
can could d did do does for from get got had has have he hello her hi his i i'd i'm i've if in into
is it it's its just know like ll m me my need of on one or our please re s she should so some
something t tell than thanks that the their them then there these they this those to trying us ve
want was we were what what's which who will with would you your""".split()  # noqa: SIM905
# These may start or end a phrase, but say nothing alone.
HALF_WORDS = """back can't didn't doesn't don't hasn't haven't how isn't many much no not off out
same still too up ups wasn't when where why won't yet""".split()  # noqa: SIM905


def count_phrases(texts: pl.Series, leaves: Ints, n_leaves: int) -> tuple[list[str], Floats]:
    """Return the commonest phrases, and how many texts of each leaf hold each.

    >>> count_phrases(pl.Series(["The source of funds?"] * 2), np.array([0, 1]), 2)[0]
    ['funds', 'source', 'source of funds']
    """
    plain = texts.str.slice(0, START).str.normalize().str.to_lowercase().str.replace_all("’", "'")
    tokens = pl.DataFrame({"word": plain.str.extract_all(TOKEN)}).with_row_index()
    word, row = pl.col("word"), pl.col("index")
    tokens = tokens.filter(word.list.len() > 0).explode("word")
    is_word = word.str.contains(r"^\pL")
    tokens = tokens.with_columns(
        is_word=is_word, can_end=is_word & ~word.is_in(FILLERS), is_half=word.is_in(HALF_WORDS)
    )

    def spans(length: int) -> pl.DataFrame:
        def ends(column: str) -> pl.Expr:
            return pl.col(column) & pl.col(column).shift(1 - length)

        middle = pl.col("is_word").shift(-(length // 2))
        fits = (row == row.shift(1 - length)) & ends("can_end") & middle & ~ends("is_half")
        phrase = pl.concat_str([word.shift(-step) for step in range(length)], separator=" ")
        return tokens.select(row, phrase, fits=fits).filter("fits")

    found = pl.concat([spans(length) for length in (1, 2, 3)]).unique()
    common = found["word"].value_counts().filter(pl.col("count") > 1)
    common = common.sort("count", "word", descending=[True, False])[:MAX_PHRASES]
    found = found.join(common.with_row_index("place"), "word")
    counts = np.zeros((n_leaves, len(common)), np.float32)
    np.add.at(counts, (leaves[found["index"].to_numpy()], found["place"].to_numpy()), 1)
    return common["word"].str.replace_all(f"({UNSPACED}) ", "$1").to_list(), counts


def stems(phrase: str) -> frozenset[str]:
    """Return the starts of a phrase's words, so that "charged" and "charges" count as one."""
    if phrase[0] >= "\u0e00":  # a script without spaces
        return frozenset(phrase)
    words = set(phrase.split()).difference(FILLERS)
    return frozenset(w.removesuffix("ing").removesuffix("s")[:5] or w for w in words)
