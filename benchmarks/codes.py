"""Hasher and Index against ITQ, PQ and RaBitQ: same-class mAP, and true-neighbour recall."""

import tempfile
from collections import defaultdict
from pathlib import Path

import faiss
import numpy as np
from common import arguments, print_table, timed
from sklearn.metrics import average_precision_score
from suite import load, split_queries

from sortal import Hasher, Index
from sortal.metrics import mean_average_precision, neighbour_recall

SETS = ["banking77", "stackoverflow", "cifar10"]
SHORTLIST = 200


def hamming_scores(queries, gallery, classes, truth):
    """The mAP, and the recall within a shortlist by plain Hamming distance."""
    index = faiss.IndexBinaryFlat(8 * gallery.shape[1])
    index.add(gallery)
    precision = mean_average_precision(queries, classes[0], gallery, classes[1])
    return precision, neighbour_recall(truth, index.search(queries, SHORTLIST)[1])


def run_sortal(n_bits, queries, gallery, classes, truth, seed):
    hasher, seconds = timed(Hasher(n_bits, random_state=seed).fit, gallery)
    scores = hamming_scores(hasher.transform(queries), hasher.transform(gallery), classes, truth)
    index = Index(hasher).add(gallery)
    found = index.search(queries, 10, shortlist=SHORTLIST)[0]
    with tempfile.TemporaryDirectory() as folder:
        index.save(folder)
        size = sum(file.stat().st_size for file in Path(folder).glob("segment-*")) / len(gallery)
    return {
        "sortal": (*scores, n_bits / 8, seconds),
        "sortal, search": (np.nan, neighbour_recall(truth, found), size, seconds),
    }


def run_faiss(n_bits, queries, gallery, classes, truth):
    """PQ and RaBitQ rank by their own estimates of distance, from the query's floats."""
    itq = faiss.index_factory(gallery.shape[1], f"ITQ{n_bits},LSH")
    seconds = timed(itq.train, gallery)[1]
    scores = hamming_scores(itq.sa_encode(queries), itq.sa_encode(gallery), classes, truth)
    results = {"ITQ": (*scores, n_bits / 8, seconds)}
    recipes = {"PQ": f"PCA128,RR128,PQ{n_bits // 8}np", "RaBitQ": f"PCAR{n_bits},RaBitQ"}
    for name, recipe in recipes.items():
        index = faiss.index_factory(gallery.shape[1], recipe)
        seconds = timed(index.train, gallery)[1]
        index.add(gallery)
        distances, rows = index.search(queries, len(gallery))
        is_same = classes[1][rows] == classes[0][:, None]
        precision = np.mean(list(map(average_precision_score, is_same, -distances)))
        recall = neighbour_recall(truth, rows[:, :SHORTLIST])
        results[name] = precision, recall, index.sa_code_size(), seconds
    return results


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="SET")
    parser.add_argument("--bits", nargs="+", type=int, default=[16, 64])
    options = parser.parse_args()
    for n_bits in options.bits:
        runs = defaultdict(list)
        for name in options.sets:
            X, y = load(name, options.data)
            for seed in range(options.seeds):
                q, g = split_queries(y, seed)
                task = n_bits, X[q], X[g], (y[q], y[g]), faiss.knn(X[q], X[g], 10)[1]
                for method, result in (run_sortal(*task, seed) | run_faiss(*task)).items():
                    runs[method].append(result)
        shape = len(options.sets), options.seeds, -1
        means = {method: np.reshape(each, shape).mean(axis=1).T for method, each in runs.items()}
        rows = [
            [
                method,
                *100 * precision,
                f"{np.mean(precision / means['ITQ'][0]):.3f}",
                *100 * recall,
                size.mean(),
                seconds.mean(),
            ]
            for method, (precision, recall, size, seconds) in means.items()
        ]
        columns = [f"{n_bits} bits", *(f"mAP, {name}" for name in options.sets), "Ratio to ITQ"]
        columns += [*(f"Recall, {name}" for name in options.sets), "Bytes", "Fit, s"]
        print_table(columns, rows)


if __name__ == "__main__":
    main()
