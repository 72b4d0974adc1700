"""What the commands print."""

from collections.abc import Mapping, Sequence

import polars as pl

from sortal._ground_truth import GroundTruth, diagonal_order
from sortal._utils.messages import count, printable
from sortal._utils.types import Floats
from sortal.preprocessing.base import Reader
from sortal.viz.gallery import Row, words
from sortal.viz.summary import ClusterSummary

SHOWN = 15  # clusters, classes or files
SHOWN_ROWS = 5  # of a gallery


def roles(reader: Reader) -> None:
    """Say how the items are read."""
    if reader.kind == "table":
        print("Columns by role (to change one: --role COLUMN=ROLE)")
        for role, names in reader.summary():
            print(f"  {role:10}{printable(names, 2000)}")
        print(flush=True)
    elif reader.kind == "images":
        print(f"Photos are read as {reader}.\n", flush=True)


def skipped(reasons: Mapping[str, str]) -> None:
    """List the files that are not among the results."""
    if not reasons:
        return
    print(f"Skipped {count(len(reasons), 'file')}")
    for name in list(reasons)[:SHOWN]:
        print(f"  {printable(name, 100)}: {reasons[name]}")
    print(f"  and {len(reasons) - SHOWN:,} more\n" if len(reasons) > SHOWN else "")


def clusters(table: pl.DataFrame, seconds: float) -> None:
    """Show the largest clusters, each with a bar and its name."""
    print(
        f"{count(int(table['size'].sum()), 'item')} in {count(len(table), 'cluster')}, with "
        f"{count(int(table['outliers'].sum()), 'outlier')} ({seconds:.1f} s)\n"
    )
    print("cluster      size   share  stability")
    for cluster, size, share, stability, _, _, name in table.head(SHOWN).rows():
        bar = "#" * max(1, round(12 * size / table["size"][0]))
        named = "" if name == f"Cluster {cluster}" else printable(name, 64)
        print(f"{cluster:7}{size:10,}{share:8.1%}{stability:11.2f}  {bar:12}  {named}".rstrip())
    if len(table) > SHOWN:
        print(f"and {len(table) - SHOWN} smaller")
    if len(table) == 1:
        print("No split is clearer than in noise. To divide the items anyway, give -k.")


def classes(table: pl.DataFrame) -> None:
    """Show the largest classes that `classify` made, and how many items fit none."""
    columns = pl.len(), pl.col("given").sum(), pl.col("confidence").mean()
    sizes = table.group_by("label").agg(columns).sort("len", "label", descending=[True, False])
    print("\n     size   given  confidence  label")
    for label, size, n_given, confidence in sizes.head(SHOWN).rows():
        print(f"{size:9,}{n_given:8,}{confidence:12.0%}  {printable(label)}")
    if len(sizes) > SHOWN:
        print(f"and {len(sizes) - SHOWN} smaller")
    if "unfamiliar" in table.columns and (n_strange := int(table["unfamiliar"].sum())):
        print(f"\nLike no labelled class: {count(n_strange, 'item')}. For another round of labels,")
        print("give sortal suggest the ones that you have.")


def accuracy(truth: GroundTruth, table: pl.DataFrame) -> None:
    """Score the items that `classify` labelled itself, where their class is known."""
    rows = (truth.codes >= 0) & ~table["given"].to_numpy()
    if rows.any():
        known = pl.Series(truth.classes).gather(truth.codes[rows]).str.to_lowercase()
        found = table["label"].filter(rows).str.to_lowercase()
        is_right = (known == found) | (known.str.split("/").list.last() == found)  # of a folder
        print(f"\nAgainst the known classes: accuracy {is_right.sum() / len(known):.1%}")


def shares(proportions: Floats) -> None:
    """Show how common each of a generator's first clusters is."""
    print("\ncluster   share")
    for cluster, share in enumerate(proportions[:SHOWN]):
        print(f"{cluster:7}{share:8.1%}  {'#' * max(1, round(12 * share / proportions.max()))}")
    if len(proportions) > SHOWN:
        print(f"and {len(proportions) - SHOWN} more")


def figures(scores: Mapping[str, float]) -> None:
    """Show a generator's scores."""
    named = (f"{name} {value:.3g}" for name, value in scores.items())
    print(f"Judged by a classifier of the known classes: {', '.join(named)}")


def rows(gallery: Sequence[Row], n_rows: int) -> None:
    """Show the first rows of a gallery, an item to a line."""
    for row in gallery[:SHOWN_ROWS]:
        names = [printable(card.name, 60) for card in row.cards]
        for name, card in zip(names, row.cards, strict=True):
            caption = printable(words(card.preview), 100)
            print(f"{card.note:>8}  {name:{max(map(len, names))}}  {caption}".rstrip())
        print(f"{'':10}and {row.n_more:,} more\n" if row.n_more else "")
    if n_rows > SHOWN_ROWS:
        print(f"These are the first {SHOWN_ROWS} of {n_rows:,}. -o DIR writes all.")


def scores(truth: GroundTruth, findings: ClusterSummary) -> None:
    """Score the clusters, and show the confusion table if it is small."""
    level = findings.level
    columns = level.columns[findings.all.leaves]
    figures = (
        f"{name} {value:.1%}" if name == "accuracy" else f"{name} {value:.2f}"
        for name, value in truth.scores(columns).items()
    )
    print(f"\nAgainst the known classes: {', '.join(figures)}")
    if max(len(level.ids), len(truth.classes)) > SHOWN:
        return
    counts = truth.confusion(columns, len(level.ids))
    names = [printable(name, 24) for name in truth.classes]
    width, cell = max(7, *map(len, names)), max(5, 2 + len(str(counts.max())))
    print(f"\n{'cluster':>{width}}" + "".join(f"{id:{cell}}" for id in level.ids))
    for code in diagonal_order(counts):
        print(f"{names[code]:>{width}}" + "".join(f"{n or '.':>{cell}}" for n in counts[:, code]))
