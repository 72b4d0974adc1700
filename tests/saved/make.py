"""Save a small model of every kind, with its answers, for all later versions to reproduce.

    python tests/saved/make.py NEW.zip [CASE ...]

Add an archive when the format or a saved class changes. Never change or remove one.
"""

import contextlib
import dataclasses
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import torch
from PIL import Image
from scipy import sparse

import sortal
from sortal.io.dataset import as_dataset
from sortal.preprocessing.base import PreparedData

WAVES = np.sin(np.arange(120)[:, None] * [0.7, 1.3, 2.9, 0.11])
KINDS = np.arange(120) % 3
ROWS = WAVES + 4 * np.eye(3, 4)[KINDS]
FEW = np.where(np.arange(120) < 9, KINDS, -1)
NUMBERS = np.where(np.arange(120) < 20, ROWS[:, 0], np.nan)
IMAGES = (127 + 120 * np.sin(ROWS[:, :2, None].repeat(4, 1) * np.arange(8))).astype(np.uint8)
TEXTS = [f"{['red apple', 'fast rocket', 'old violin'][n % 3]} number {n // 2}" for n in range(120)]
TABLE = pl.DataFrame({"size": ROWS[:, 0], "kind": np.array(["a", "b", "c"])[KINDS], "note": TEXTS})
WIDE = sparse.csr_array(np.tile(ROWS.round(), 70))
RUNS = np.sin(np.arange(24)[:, None] / 3 + ROWS[:20, None, :2])
DAYS = np.arange("2020-01-01", "2020-04-30", dtype="M8[D]")
LOG = pl.DataFrame({"day": DAYS, "sold": np.arange(120) % 7 + WAVES[:, 3]})
FILMS = IMAGES.reshape(10, 12, 8, 8)
QUICK = {"n_steps": 20}


def photos():
    for number, image in enumerate(IMAGES):
        Path(f"photos/{number // 12}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"photos/{number // 12}/{number:03}.png")
    return sorted(Path("photos").glob("*/*.png"))


def index():
    hasher = sortal.Hasher(hidden_sizes=[16], encoder="tfidf", **QUICK)
    made = sortal.Index(hasher).add(TEXTS[:100], [f"t{n}" for n in range(100)])
    return made.add(TEXTS[:5], list("abcde"), previews=[b"shown"] * 5)


def clusters(X):
    return lambda model: [model.predict(X), model.predict_proba(X)]


def encoded(model):
    """A pretrained encoder is not part of the file, so these questions start after it."""
    features = np.sin(np.arange(5 * 384, dtype=np.float32)).reshape(5, 384)
    return [model.transform(PreparedData(as_dataset(features), model.reader_, features))]


def planned(model):
    with warnings.catch_warnings(action="ignore"):  # that there is no way
        stops = model.plan(RUNS[0, 0], RUNS[0, 5])
    return [model.transform(RUNS[:2]), np.zeros(0) if stops is None else stops]


def regressor(basis):
    return (
        lambda: sortal.FewLabelRegressor(basis).fit(ROWS, NUMBERS),
        lambda model: model.predict(ROWS, return_std=True),
    )


def causal(states):
    return (
        lambda: sortal.CausalInfoGAN(states=states, state_size=4, **QUICK).fit(RUNS),
        lambda model: [*planned(model), model.sample(3, random_state=0)],
    )


#: How to make each, and what to ask it.
CASES = {
    "clusterer": (
        lambda: sortal.Clusterer().fit(ROWS),
        lambda model: [*model.survey(ROWS), model.labels_, model.cut(2).predict(ROWS)],
    ),
    "clusterer-table": (lambda: sortal.Clusterer(encoder="tfidf").fit(TABLE), clusters(TABLE)),
    "clusterer-pixels": (
        lambda: sortal.Clusterer(encoder="pixels").fit(photos()),
        lambda model: model.assign(photos()[:20]),
    ),
    "clusterer-texts": (lambda: sortal.Clusterer().fit(TEXTS), encoded),
    "clusterer-photos": (lambda: sortal.Clusterer().fit(photos()), encoded),
    "imsat-sparse": (lambda: sortal.IMSAT(3, hidden_sizes=[8], **QUICK).fit(WIDE), clusters(WIDE)),
    "hasher": (
        lambda: sortal.Hasher(20, hidden_sizes=[16], **QUICK).fit(ROWS),
        lambda model: [model.transform(ROWS)],
    ),
    "index": (
        index,
        lambda made: [
            made.ids,
            made.search(TEXTS[:3], 3)[1],
            [" ".join(group) for group in made.duplicates()],
            made.previews(["a", "t0"]),
        ],
    ),
    "classifier": (lambda: sortal.FewLabelClassifier().fit(ROWS, FEW), clusters(ROWS)),
    "semi-supervised": (lambda: sortal.SemiSupervisedGAN(**QUICK).fit(ROWS, FEW), clusters(ROWS)),
    "regressor-learned": regressor("learned"),
    "regressor-polynomial": regressor("polynomial"),
    "regressor-gaussian": regressor("gaussian"),
    "regressor-walks": (
        lambda: sortal.FewLabelRegressor().fit(ROWS, np.where(np.isnan(NUMBERS), np.nan, KINDS)),
        lambda model: [model.predict(ROWS)],
    ),
    "vae": (
        lambda: sortal.VAE(2, **QUICK).fit(TABLE),
        lambda model: [
            model.score_samples(TABLE),
            model.sample(4, random_state=0)["size"],
            model.transform(TABLE),
        ],
    ),
    "gan": (
        lambda: sortal.GAN(**QUICK).fit(IMAGES / 255),
        lambda model: [model.sample(2, random_state=0)],
    ),
    "infogan": (
        lambda: sortal.InfoGAN(3, **QUICK).fit(ROWS),
        lambda model: [model.predict_proba(ROWS), model.sample(4, cluster=1, random_state=0)],
    ),
    "elastic": (
        lambda: sortal.ElasticInfoGAN(**QUICK).fit(ROWS),
        lambda model: [
            model.predict_proba(ROWS),
            model.sample(4, random_state=0),
            model.proportions_,
        ],
    ),
    "tdvae": (
        lambda: sortal.TDVAE(belief_size=8, **QUICK).fit(LOG),
        lambda model: [model.forecast(LOG, [1, 7], 4)],
    ),
    "tdvae-frames": (
        lambda: photos() and sortal.TDVAE(belief_size=8, state_size=4, **QUICK).fit(Path("photos")),
        lambda model: photos() and [model.believe(Path("photos")).vectors],
    ),
    "planner": (lambda: sortal.Planner(beliefs=False, **QUICK).fit(RUNS), planned),
    "semi-supervised-images": (
        lambda: sortal.SemiSupervisedGAN(**QUICK).fit(IMAGES, FEW),
        clusters(IMAGES),
    ),
    "planner-beliefs": (
        lambda: sortal.Planner(beliefs=sortal.TDVAE(belief_size=8, **QUICK), **QUICK).fit(RUNS),
        planned,
    ),
    "causal-one-hot": causal("one-hot"),
    "causal-binary": causal("binary"),
    "causal-continuous": causal("continuous"),
}


def ask(case, model):
    answers = map(np.asarray, CASES[case][1](model))
    return {
        str(n): one.astype(str) if one.dtype == object else one for n, one in enumerate(answers)
    }


def coarsen(part):
    """Round large weights to a few levels, so that the archive is small."""
    if isinstance(part, torch.nn.Module):
        for weight in (one.data for one in part.parameters() if one.numel() > 1000):
            step = 2 ** (2 * weight.std()).log2().round()
            weight.copy_((weight / step).round() * step + 0)
    elif dataclasses.is_dataclass(part) or hasattr(part, "fit"):
        for one in vars(part).values():
            coarsen(one)


def main(archive, *cases):
    with (
        zipfile.ZipFile(archive, "x", zipfile.ZIP_LZMA) as saved,
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
    ):
        for case in cases or CASES:
            coarsen(model := CASES[case][0]())
            model.save(case)
            np.savez(f"{case}.npz", **ask(case, sortal.load(case)))
            for file in [
                *Path(case).glob("*.sortal"),
                *filter(Path.is_file, [Path(case)]),
                f"{case}.npz",
            ]:
                saved.write(file)


if __name__ == "__main__":
    main(*sys.argv[1:])
