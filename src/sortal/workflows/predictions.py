"""What each kind of model says of items, as a table with a row for each one that could be read."""

from typing import Any

import polars as pl

from sortal.cluster.clusterer import Clusterer
from sortal.generate.vae import VAE
from sortal.preprocessing.base import PreparedData
from sortal.search.columns import Blobs
from sortal.search.hasher import Hasher
from sortal.semi_supervised.classifier import FewLabelClassifier
from sortal.semi_supervised.gan import SemiSupervisedGAN
from sortal.semi_supervised.regressor import FewLabelRegressor


def answer_table(model: Any, prepared: PreparedData, ids: pl.Series) -> pl.DataFrame:
    """The first column is the id, and the second the answer itself."""
    columns: dict[str, Any]
    if isinstance(model, Clusterer):
        return label_table(ids, *model.assign(prepared))[prepared.kept]
    if isinstance(model, Hasher):
        columns = {
            "code": "0x" + Blobs.of_rows(model.transform(prepared)).series().bin.encode("hex")
        }
    elif isinstance(model, VAE):
        latents = zip(model.get_feature_names_out(), model.transform(prepared).T, strict=True)
        columns = {"score": model.score_samples(prepared), **dict(latents)}
    elif isinstance(model, FewLabelClassifier):
        labels, confidence, unfamiliar = model.assign(prepared)
        columns = {"label": labels.tolist(), "confidence": confidence, "unfamiliar": unfamiliar}
    elif isinstance(model, FewLabelRegressor):
        mean, spread = model.predict(prepared, return_std=True)
        columns = {"value": mean, "std": spread}
    else:  # these have no score for outliers
        chances = model.predict_proba(prepared)
        best, confidence = chances.argmax(axis=1), chances.max(axis=1)
        if not isinstance(model, SemiSupervisedGAN):
            return label_table(ids, best, confidence, None)[prepared.kept]
        columns = {"label": model.classes_[best].tolist(), "confidence": confidence}
    return pl.DataFrame({"id": ids, **columns})[prepared.kept]


def label_table(ids: pl.Series, clusters: Any, confidence: Any, outlier: Any) -> pl.DataFrame:
    """A row an item."""
    columns = {"id": ids, "cluster": clusters, "confidence": confidence, "outlier": outlier}
    return pl.DataFrame(columns, schema_overrides={"outlier": pl.Boolean})


def decimals_for(model: Any) -> int | None:
    """Probabilities and scores are rounded, but not values, which are in the user's own units."""
    return None if isinstance(model, FewLabelRegressor) else 4
