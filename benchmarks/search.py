"""Queries a second on the large set: Index against faiss's exact search, IVF-PQ and RaBitQ."""

import tempfile
from itertools import product
from pathlib import Path

import faiss
from common import arguments, print_table, timed
from suite import large_set

from sortal import Hasher, Index, load
from sortal.metrics import neighbour_recall

N_QUERIES, N_SCORED = 10_000, 2000
# Each takes about as many bytes an item as the index does.
RECIPES = [
    "IVF1024,PQ32x4fs,Refine(SQ8)",
    "IVF2048,PQ32x4fs,Refine(SQ8)",
    "IVF2048,PQ32x4fsr,Refine(SQ8)",
    "IVF1024,RaBitQfs,Refine(SQ8)",
    "IVF1024,RaBitQfs7",
]
PROBES, REFINED = [8, 12, 16, 20, 24, 32, 48], [4, 8, 16, 32]


def measure(search, queries, truth):
    """Return the recall, and queries a second in one batch, in batches of 1,000, and singly."""
    return [100 * neighbour_recall(truth, search(queries[:N_SCORED]))] + [
        round(max(rate(search, queries[: 200 * size], size) for _ in range(3)))
        for size in (len(queries), 1000, 1)
    ]


def rate(search, queries, size):
    batches = [queries[start : start + size] for start in range(0, len(queries), size)]
    return len(queries) / timed(lambda: [search(batch) for batch in batches])[1]


def build(recipe, X):
    index = faiss.index_factory(X.shape[1], recipe)
    index.train(X[:160_000])
    index.add(X)
    return index


def tune(index, queries, truth, wanted):
    """Give faiss its fastest settings that reach the recall, judging on the scored queries."""

    def apply(probes, refined):
        faiss.extract_index_ivf(index).nprobe = probes
        if isinstance(index, faiss.IndexRefine):
            index.k_factor = refined

    trials = []
    for settings in product(PROBES, REFINED if isinstance(index, faiss.IndexRefine) else [1]):
        apply(*settings)
        (_, found), seconds = timed(index.search, queries[:N_SCORED], 10)
        trials.append((max(0, wanted - 100 * neighbour_recall(truth, found)), seconds, settings))
    apply(*min(trials)[2])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    rows = large_set(options.data, N_QUERIES + options.rows)[0]
    queries, X = rows[:N_QUERIES], rows[N_QUERIES:]
    exact = faiss.IndexFlatL2(X.shape[1])
    exact.add(X)
    (_, truth), seconds = timed(exact.search, queries[:N_SCORED], 10)
    rates = [round(rate(lambda q: exact.search(q, 10), queries[:1000], n)) for n in (1000, 1)]
    table = [["faiss exact", 100.0, round(N_SCORED / seconds), *rates, 256.0, 0.0]]

    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(lambda: Index(Hasher()).add(X).save(folder))[1]
        size = sum(file.stat().st_size for file in Path(folder).iterdir()) / len(X)
        ours = load(folder)
        scores = measure(lambda q: ours.search(q, 10)[0], queries, truth)
    table.append(["sortal", *scores, size, seconds])
    for recipe in RECIPES:
        index, seconds = timed(build, recipe, X)
        tune(index, queries, truth, wanted=scores[0])
        found = measure(lambda q, index=index: index.search(q, 10)[1], queries, truth)
        table.append([recipe, *found, faiss.serialize_index(index).nbytes / len(X), seconds])
    header = ["", "Recall", "Queries/s, 10,000 at once", "1,000 at once", "Singly"]
    print_table([*header, "Bytes an item", "Build, s"], table)


if __name__ == "__main__":
    main()
