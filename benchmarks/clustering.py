"""sortal and its peers side by side on the suite, with the number of classes given and not."""

from collections import defaultdict

import numpy as np
from common import arguments, print_table, timed
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from suite import SKEWED, SUITE, TABLES, UNSEEN, load
from tqdm import tqdm

from sortal import Clusterer
from sortal.metrics import clustering_accuracy

NOT_TOLD = {"sortal, not told", "UMAP + HDBSCAN", "EVoC"}
TIMED = ["sortal", "sortal, not told", "UMAP + GMM", "EVoC"]


def run_all(name, X, k, seed, with_peers):
    yield "sortal", *timed(Clusterer(k, random_state=seed).fit_predict, X)
    yield "sortal, not told", *timed(Clusterer(random_state=seed).fit_predict, X)
    if with_peers:
        from peers import run_peers

        # The peers need tables standardised; optdigits holds pixel counts and is better without.
        needs_scaling = name.partition("-")[0] in set(TABLES + UNSEEN) - {"optdigits"}
        yield from run_peers((scale(X) if needs_scaling else X).astype(np.float32), k, seed)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SUITE + UNSEEN, default=SUITE, metavar="SET")
    parser.add_argument(
        "--unseen", dest="sets", action="store_const", const=UNSEEN, help="use the held-out tables"
    )
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="run sortal alone")
    options = parser.parse_args()
    for n in (500, 5000):  # pay for compilation beforehand; UMAP treats small sets apart
        list(run_all("", np.random.default_rng(0).random((n, 20)), 3, 0, options.peers))

    scores, seconds = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    for name in tqdm(options.sets, unit="set", leave=False):
        X, y = load(name, options.data)
        for seed in range(options.seeds):
            for tool, labels, took in run_all(name, X, len(set(y)), seed, options.peers):
                score = adjusted_rand_score if tool in NOT_TOLD else clustering_accuracy
                scores[tool][name].append(100 * score(y, labels))
                seconds[tool][name].append(took)

    def row(title, results, tools, names, combine=np.mean):
        return [title, *(combine([np.mean(results[tool][n]) for n in names]) for tool in tools)]

    skewed = [name for name in options.sets if name in SKEWED]
    for title, tools in [
        ("Accuracy", [tool for tool in scores if tool not in NOT_TOLD]),
        ("ARI", [tool for tool in scores if tool in NOT_TOLD]),
    ]:
        rows = [row(name, scores, tools, [name]) for name in options.sets]
        rows.append(row("**mean**", scores, tools, options.sets))
        rows += [row("skewed sets", scores, tools, skewed)] if skewed else []
        falls = [max(np.mean(runs) - min(runs) for runs in scores[tool].values()) for tool in tools]
        print_table([title, *tools], [*rows, ["worst seed, under its set's mean", *falls]])
    tools = [tool for tool in TIMED if tool in seconds]
    rows = [row(name, seconds, tools, [name]) for name in options.sets]
    print_table(["Seconds", *tools], [*rows, row("**total**", seconds, tools, options.sets, sum)])


if __name__ == "__main__":
    main()
