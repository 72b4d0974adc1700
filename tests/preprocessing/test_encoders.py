"""Pretrained encoders and their cache. All but one test use tiny networks made on the spot."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from PIL import Image
from tokenizers import Tokenizer

import sortal
from sortal import Clusterer
from sortal.exceptions import EncoderError
from sortal.io import images as decoding
from sortal.metrics import clustering_accuracy
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.encoders import images
from sortal.preprocessing.encoders.pretrained import Pretrained
from sortal.preprocessing.encoders.texts import DEFAULT, SentenceEncoder
from tests.helpers import TOPICS, refusal, write_sentences

pytestmark = pytest.mark.usefixtures("quick_tree")

CPU = Runtime(torch.device("cpu"))


@pytest.fixture
def swatches():
    """Files of three colours, and the colour of each."""
    y = np.arange(45) % 3
    colours = 200 * np.eye(3)[y] + np.random.default_rng(0).integers(40, size=(45, 3))
    for number, colour in enumerate(colours.astype(int).tolist()):
        Image.new("RGB", (40, 30), tuple(colour)).save(f"{number}.png")
    return [Path(f"{number}.png") for number in range(45)], y


@pytest.mark.parametrize("pooling", ["mean_tokens", "cls_token"])
def test_texts_embed_as_they_would_one_by_one(bert, pooling):
    from transformers import BertModel  # at the top, every worker would wait for it

    folder = shutil.copytree(bert, Path("copy"))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    texts = ["the plum", "orbit", "the plum", "piano " * 40, "the ripe pear"]
    network, tokenizer = (
        BertModel.from_pretrained(bert),
        Tokenizer.from_file(f"{bert}/tokenizer.json"),
    )
    states = [network(torch.tensor([tokenizer.encode(text).ids[:16]]))[0][0] for text in texts]
    expected = torch.stack([s[0] if pooling == "cls_token" else s.mean(dim=0) for s in states])
    found = SentenceEncoder(Pretrained.find(folder, "tfidf"))(texts, CPU)
    np.testing.assert_allclose(found, torch.nn.functional.normalize(expected).detach(), atol=0.01)


def test_a_text_model_records_its_encoder(make, bert):
    texts, topics = write_sentences(120)
    folder = shutil.copytree(bert, Path("encoder"))
    make(3, encoder=folder).fit([*texts, "", None]).save("model")
    model = sortal.load("model")
    assert clustering_accuracy(topics, model.labels_[:120]) > 0.95
    np.testing.assert_array_equal(model.predict(texts[:9]), model.labels_[:9])

    folder.rename("moved")
    with pytest.raises(EncoderError, match=r"encoder cannot be had.*tfidf"):
        model.predict(["a new plum"])
    assert len(sortal.load("model", encoder="moved").predict(["a new plum"])) == 1
    with Path("moved/model.safetensors").open("ab") as file:
        file.write(b" ")
    with pytest.raises(EncoderError, match="not those that the model was fitted with"):
        sortal.load("model", encoder="moved").predict(["a newer plum"])


def test_the_hub_revision_is_pinned(bert, monkeypatch):
    asked = []

    def download(repository, revision, **_):
        asked.append(revision)
        return shutil.copytree(bert, Path("snapshots/abc123"), dirs_exist_ok=True)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    model = Clusterer(2, encoder="some/name").fit(write_sentences(20)[0])
    assert str(model.reader_.encoder) == "some/name@abc123"
    assert asked == [None, "abc123"]


def test_no_encoder_means_a_message_and_no_substitute(monkeypatch, swatches, bert, capsys):
    def offline(*_, **__):
        raise ConnectionError("No route to host")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    Path("lines.txt").write_text("\n".join(write_sentences(20)[0]))
    assert "--encoder tfidf" in refusal("cluster lines.txt -o out", capsys)
    assert "--encoder pixels" in refusal("cluster . -o out", capsys)
    assert "does not take pixel_values" in refusal(f"cluster . -o out --encoder {bert}", capsys)


def test_the_default_encoder_knows_meaning():
    try:
        Pretrained.find(DEFAULT, "tfidf")
    except EncoderError:
        pytest.skip("the Hugging Face hub is out of reach")
    texts, topics = write_sentences(90)
    model = Clusterer(3).fit(texts)
    new = model.predict(["bananas and grapes", "astronauts on Mars", "a jazz guitar"])
    assert new.tolist() == [model.labels_[topics.index(topic)] for topic in TOPICS]
    assert len(model.reader_.encoder.source.revision) == 40


def test_strings_that_name_files_are_refused(swatches):
    with pytest.raises(ValueError, match="These strings name files"):
        Clusterer().fit([str(file) for file in swatches[0]])


@pytest.mark.filterwarnings("ignore:Skipped 2 files")
def test_unreadable_photos_keep_their_rows(make, dino, swatches):
    files, y = swatches
    Path("empty.png").touch()
    files = [Path("absent.png"), *files, Path("empty.png")]
    make(3, encoder=dino).fit(files).save("model")
    model = sortal.load("model")
    assert model.labels_[[0, -1]].tolist() == [-1, -1]
    assert clustering_accuracy(y, model.labels_[1:-1]) == 1
    assert model.proportions_ == pytest.approx([1 / 3] * 3)
    np.testing.assert_array_equal(model.predict(files), model.labels_)
    assert model.read(files).skipped == {0: "No such file or directory", 46: "an empty file"}


def test_an_interrupted_run_resumes(dino, swatches, monkeypatch):
    files, decoded = swatches[0], []

    def decode(file, side):
        if len(decoded) == stop:
            raise KeyboardInterrupt
        decoded.append(file)
        return decoding.decode(file, side)

    monkeypatch.setattr(decoding, "BATCH", 10)
    monkeypatch.setattr(images, "decode", decode)
    encode, stop = images.EmbeddingReader(Pretrained.find(dino, "pixels")).decode, 20
    with pytest.raises(KeyboardInterrupt):
        encode(files, CPU)
    stop = None
    first, _ = encode(files, CPU)
    assert sorted(decoded) == sorted(files)
    shutil.copy(files[1], files[0])
    second, _ = encode(files, CPU)
    assert len(decoded) == len(files)
    np.testing.assert_array_equal(second, first[[1, *range(1, 45)]])
