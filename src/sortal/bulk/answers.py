"""What each kind of model says of items, as a table with a row for each one that could be read."""

from typing import Any

import polars as pl

from sortal.codes.columns import Blobs
from sortal.codes.hasher import Hasher
from sortal.generators.vae import VAE
from sortal.inputs.reading import Reading
from sortal.kinds.clusterer import Clusterer
from sortal.labels.classifier import FewLabelClassifier
from sortal.labels.regressor import FewLabelRegressor
from sortal.labels.semisupervised import SemiSupervisedGAN


def answer_table(model: Any, reading: Reading, ids: pl.Series) -> pl.DataFrame:
    """The first column is the id, and the second the answer itself."""
    columns: dict[str, Any]
    if isinstance(model, Clusterer):
        return label_table(ids, *model.assign(reading))[reading.kept]
    if isinstance(model, Hasher):
        columns = {
            "code": "0x" + Blobs.of_rows(model.transform(reading)).series().bin.encode("hex")
        }
    elif isinstance(model, VAE):
        latents = zip(model.get_feature_names_out(), model.transform(reading).T, strict=True)
        columns = {"score": model.score_samples(reading), **dict(latents)}
    elif isinstance(model, FewLabelClassifier):
        labels, confidence, unfamiliar = model.assign(reading)
        columns = {"label": labels.tolist(), "confidence": confidence, "unfamiliar": unfamiliar}
    elif isinstance(model, FewLabelRegressor):
        mean, spread = model.predict(reading, return_std=True)
        columns = {"value": mean, "std": spread}
    else:  # these have no score for outliers
        chances = model.predict_proba(reading)
        best, confidence = chances.argmax(axis=1), chances.max(axis=1)
        if not isinstance(model, SemiSupervisedGAN):
            return label_table(ids, best, confidence, None)[reading.kept]
        columns = {"label": model.classes_[best].tolist(), "confidence": confidence}
    return pl.DataFrame({"id": ids, **columns})[reading.kept]


def label_table(ids: pl.Series, clusters: Any, confidence: Any, outlier: Any) -> pl.DataFrame:
    """A row an item."""
    columns = {"id": ids, "cluster": clusters, "confidence": confidence, "outlier": outlier}
    return pl.DataFrame(columns, schema_overrides={"outlier": pl.Boolean})


def decimals_for(model: Any) -> int | None:
    """Probabilities and scores are rounded, but not values, which are in the user's own units."""
    return None if isinstance(model, FewLabelRegressor) else 4
