"""Find the kinds hidden in unlabeled data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sortal import datasets, metrics, plot
    from sortal.bulk.predicting import predict_file
    from sortal.codes.hasher import Hasher
    from sortal.codes.index import Index
    from sortal.exporting import export_onnx
    from sortal.files.tables import read_table
    from sortal.generators.elastic import ElasticInfoGAN
    from sortal.generators.gan import GAN
    from sortal.generators.infogan import InfoGAN
    from sortal.generators.vae import VAE
    from sortal.kinds.clusterer import Clusterer
    from sortal.kinds.imsat import IMSAT
    from sortal.labels.classifier import FewLabelClassifier
    from sortal.labels.regressor import FewLabelRegressor
    from sortal.labels.semisupervised import SemiSupervisedGAN
    from sortal.labels.suggesting import suggest_labels
    from sortal.loading import load
    from sortal.plans.base import NoWayError, NoWayWarning
    from sortal.plans.causal import CausalInfoGAN
    from sortal.plans.planner import Planner
    from sortal.report.cloud import write_latent_page
    from sortal.report.findings import describe
    from sortal.report.judge import score_generator
    from sortal.report.page import write_report
    from sortal.states.tdvae import TDVAE
    from sortal.workers import share_training

__version__ = "0.1.0"
__all__ = [
    "GAN",
    "IMSAT",
    "TDVAE",
    "VAE",
    "CausalInfoGAN",
    "Clusterer",
    "ElasticInfoGAN",
    "FewLabelClassifier",
    "FewLabelRegressor",
    "Hasher",
    "Index",
    "InfoGAN",
    "NoWayError",
    "NoWayWarning",
    "Planner",
    "SemiSupervisedGAN",
    "datasets",
    "describe",
    "export_onnx",
    "load",
    "metrics",
    "plot",
    "predict_file",
    "read_table",
    "score_generator",
    "share_training",
    "suggest_labels",
    "write_latent_page",
    "write_report",
]

_HOMES = {
    "CausalInfoGAN": "plans.causal",
    "Clusterer": "kinds.clusterer",
    "ElasticInfoGAN": "generators.elastic",
    "FewLabelClassifier": "labels.classifier",
    "FewLabelRegressor": "labels.regressor",
    "GAN": "generators.gan",
    "Hasher": "codes.hasher",
    "Index": "codes.index",
    "IMSAT": "kinds.imsat",
    "InfoGAN": "generators.infogan",
    "NoWayError": "plans.base",
    "NoWayWarning": "plans.base",
    "Planner": "plans.planner",
    "SemiSupervisedGAN": "labels.semisupervised",
    "TDVAE": "states.tdvae",
    "VAE": "generators.vae",
    "describe": "report.findings",
    "export_onnx": "exporting",
    "load": "loading",
    "predict_file": "bulk.predicting",
    "read_table": "files.tables",
    "score_generator": "report.judge",
    "share_training": "workers",
    "suggest_labels": "labels.suggesting",
    "write_latent_page": "report.cloud",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    """Import public names on first use, so that `sortal --help` does not wait for torch."""
    if name in _HOMES:
        return getattr(import_module(f"sortal.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"sortal.{name}")
    raise AttributeError(f"module 'sortal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
