"""What each kind of model says of items, as a table with a row for each one that could be read."""

from typing import Any

import polars as pl

from sortal.cli.results import label_table
from sortal.codes.hasher import Hasher
from sortal.files.tables import to_csv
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
        columns = {"code": [f"0x{code.tobytes().hex()}" for code in model.transform(reading)]}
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


def answer_csv(table: pl.DataFrame) -> bytes:
    """Round probabilities and scores, but not values, which are in the user's own units."""
    return to_csv(table, decimals=None if "value" in table.columns else 4)
