"""Scoring a generator with a small reference classifier. Labels go nowhere else."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.utils import check_consistent_length
from torch import Tensor
from torch.nn.functional import cross_entropy

from sortal._ground_truth import GroundTruth
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data, Floats, Ints
from sortal.base import map_chunks
from sortal.generate.base import GenerativeModel
from sortal.generate.codecs import Batch, Codec, batches
from sortal.generate.infogan import InfoGAN
from sortal.metrics import code_scores, frechet_distance
from sortal.nn.generative import RecognitionNetwork
from sortal.nn.training import Adam, Trainer, Update, one_cycle
from sortal.preprocessing.arrays import sample_rows

N_SAMPLES = 10_000
N_FEATURES = 128
BATCH_SIZE = 128
EPOCHS = 20
MIN_STEPS, MAX_STEPS = 100, 2000


@dataclass(frozen=True)
class ReferenceClassifier:
    """A classifier of real items."""

    codec: Codec
    network: RecognitionNetwork

    @classmethod
    def fit(cls, codec: Codec, items: NDArray[Any], classes: Ints, trainer: Trainer) -> Self:
        """`classes` count from 0."""
        network = trainer.start(
            RecognitionNetwork(codec.shape, [N_FEATURES], [int(classes.max()) + 1])
        )

        def terms(batch: Batch) -> dict[str, Tensor]:
            logits = network(codec.augment(batch[1], trainer.generator, 0.5)).float()
            return {"error": cross_entropy(logits, trainer.tensor(classes[batch[0]]).long())}

        update = Update(list(network.parameters()), terms, Adam(0.003, schedule=one_cycle))
        n_steps = int(np.clip(EPOCHS * len(items) // BATCH_SIZE, MIN_STEPS, MAX_STEPS))
        trainer.train([update], batches(codec, items, BATCH_SIZE, trainer), n_steps, "Classifier")
        return cls(codec, network.eval().cpu())

    def classify(self, items: NDArray[Any]) -> Ints:
        """Return each item's class."""
        return map_chunks(lambda chunk: self.network(self._encode(chunk)).argmax(1).numpy(), items)

    def distance(self, real: NDArray[Any], fake: NDArray[Any]) -> float:
        """Return the Fréchet distance between the last hidden features of two sets of items."""
        return frechet_distance(self._features(real), self._features(fake))

    def score(self, model: GenerativeModel, real: NDArray[Any], classes: Ints) -> dict[str, float]:
        """Score a model's samples against real items, and any clusters by their samples."""
        fake, shares = (
            model._sample_with_clusters(N_SAMPLES, 0)[0],
            np.bincount(classes) / len(classes),
        )
        found = np.bincount(self.classify(fake), minlength=len(shares)) >= N_SAMPLES * shares / 10
        scores = {"Fréchet distance": self.distance(real, fake), "classes found": int(found.sum())}
        if not isinstance(model, InfoGAN):
            return scores
        codes = np.arange(model.n_clusters_).repeat(N_SAMPLES // model.n_clusters_)
        seen = self.classify(model._sample_with_clusters(len(codes), 0, codes)[0])
        size = max(model.n_clusters_, len(shares))  # one with no partner is matched to a share of 0
        table = np.histogram2d(codes, seen, [np.arange(size + 1)] * 2)[0]
        learned, true = (np.pad(p, (0, size - len(p))) for p in (model.proportions_, shares))
        errors = learned - true[linear_sum_assignment(table, maximize=True)[1]]
        return scores | code_scores(codes, seen) | {"prior RMSE": math.sqrt(np.mean(errors**2))}

    def _features(self, items: NDArray[Any]) -> Floats:
        some = items[sample_rows(np.arange(len(items)), N_SAMPLES, np.random.default_rng(0))]
        return map_chunks(lambda chunk: self.network.backbone(self._encode(chunk)).numpy(), some)

    def _encode(self, items: Any) -> Tensor:
        return torch.from_numpy(self.codec.encode(items))


@standard_settings
def score_generator(model: GenerativeModel, X: Data, classes: Any) -> dict[str, float]:
    """Train a small classifier on real items, and use it to score 10,000 of a model's samples.

    Parameters
    ----------
    model : VAE, GAN, InfoGAN, ElasticInfoGAN or SemiSupervisedGAN
        A fitted generator. It is not changed.
    X : array, table, list of Path, path or Dataset
        `n` items of the kind that the model was fitted on.
    classes : array-like of shape (n,)
        Each item's known class. Items with none are left out.

    Returns
    -------
    scores : dict of str to float
        "Fréchet distance" is between the classifier's features of real items and of samples; lower
        is better. "classes found" counts those that get at least a tenth of their real share. A
        model with clusters also gets "NMI" and "ENT", for how well these match the classes of
        their samples (1 and 0 are best), and "prior RMSE", of `proportions_` against the shares.

    Raises
    ------
    InputError
        If the items are not of the fitted kind, or there are no classes or over 2,000.
    ValueError
        If `X` and `classes` differ in length.

    Examples
    --------
    >>> from sortal import GAN
    >>> X = np.random.default_rng(0).normal([[0.0, 0.0]] * 50 + [[9.0, 9.0]] * 50)
    >>> list(score_generator(GAN(n_steps=2).fit(X), X, ["near"] * 50 + ["far"] * 50))
    ['Fréchet distance', 'classes found']
    """
    prepared = model.read(X)
    check_consistent_length(range(len(prepared)), classes)
    codes = GroundTruth.of(classes).codes[prepared.kept]
    real, codes = np.asarray(prepared.items)[codes >= 0], codes[codes >= 0]
    trainer = Trainer(0, "cpu" if model.device == "cpu" else "auto", model.verbose, alone=True)
    return ReferenceClassifier.fit(model.codec_, real, codes, trainer).score(model, real, codes)
