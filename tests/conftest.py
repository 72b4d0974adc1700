"""Fixtures. They import what they need, or the workers would wait for xdist to load torch."""

import gc
import json

import numpy as np
import pytest

import sortal

TINY = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the collector the objects of torch and scikit-learn, as the command does."""
    gc.set_threshold(50_000)
    result = yield
    gc.freeze()
    return result


@pytest.fixture
def brief_training(monkeypatch):
    """Take only a few steps, where a test is not about what the networks learn."""
    from sortal.nn import training

    train = training.Trainer.train

    def briefly(trainer, updates, batches, n_steps, label, **options):
        train(trainer, updates, batches, min(n_steps, 3), label, **options)

    monkeypatch.setattr(training.Trainer, "train", briefly)


@pytest.fixture
def quick_tree(monkeypatch, quick_head):
    """Draw one replicate and one noise set, where a test is not about doubtful clusters."""
    monkeypatch.setattr("sortal.cluster.hierarchy.N_REPLICATES", 1)
    monkeypatch.setattr("sortal.cluster.levels.NOISE_DRAWS", (1, 1))


@pytest.fixture
def quick_head(monkeypatch):
    """Clear clusters need a third of the head's steps. tests/cluster runs the defaults."""
    from sortal.cluster import head

    monkeypatch.setattr(head, "MIN_STEPS", min(head.MIN_STEPS, 80))


@pytest.fixture(params=["Clusterer", "IMSAT"])
def make(request):
    """Each clustering estimator, to be called with its number of clusters."""
    from tests.helpers import small_imsat

    return sortal.Clusterer if request.param == "Clusterer" else small_imsat


@pytest.fixture(scope="session")
def blobs():
    """Three far-apart groups of 100 rows, and their classes."""
    from sklearn.datasets import make_blobs

    X, y = make_blobs(300, centers=12 * np.eye(3, 6), random_state=0)
    X.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def fitted(blobs):
    return sortal.Clusterer().fit(blobs[0])


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import BertConfig, BertModel

    from tests.helpers import TOPICS

    folder = tmp_path_factory.mktemp("bert")
    words = ["?", "the", *" ".join(TOPICS.values()).split()]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = BertConfig(vocab_size=len(words), max_position_embeddings=16, **TINY)
        BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def dino(tmp_path_factory):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("dino")
    (folder / "preprocessor_config.json").write_text(json.dumps({"crop_size": 28}))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        Dinov2Model(Dinov2Config(image_size=28, **TINY)).save_pretrained(folder)
    return folder
