"""Texts → unit vectors, by a pretrained sentence encoder."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor
from tqdm.auto import tqdm

from sortal._utils.chunks import slices
from sortal._utils.messages import warn
from sortal._utils.types import Floats
from sortal.exceptions import InputError
from sortal.persistence.tags import stored
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.encoders.cache import cached
from sortal.preprocessing.encoders.pretrained import (
    Pretrained,
    load_network,
    pack,
    read_settings,
    unpack,
)

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 512
CHARACTERS_PER_TOKEN = 16  # more than any text needs, so the rest is not worth tokenising
CHUNK = 16_384  # texts tokenised at once
BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}  # on a CPU, more would fall out of its cache
FOREIGN = 0.25  # the share of non-ASCII letters at which an English encoder is the wrong one

POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": lambda states: states.mean(dim=1),
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.amax(dim=1),
}


@stored("sentence-encoder")
@dataclass(frozen=True)
class SentenceEncoder:
    """Embeds as sentence-transformers does. Texts of one length share a batch: none is padded."""

    source: Pretrained

    def __str__(self) -> str:
        return str(self.source)

    def __call__(self, texts: Sequence[str], runtime: Runtime) -> Floats:
        starts = [text[: CHARACTERS_PER_TOKEN * MAX_TOKENS] for text in texts]
        if self.source.name == DEFAULT:
            _warn_if_foreign(starts)
        contents = [text.encode() for text in starts]
        namespace = f"sentences {self.source} {self.source.digest}"
        return unpack(cached(namespace, contents, lambda rows: self._embed(starts, rows, runtime)))

    def _embed(
        self, texts: list[str], rows: list[int], runtime: Runtime
    ) -> Iterator[dict[int, bytes]]:
        with self.source.opened() as folder:
            network = load_network(folder, runtime.device, "input_ids")
            tokenizer, pool = _read_tokenizer(folder, network.config), _read_pooling(folder)
        rows = sorted(rows, key=lambda row: len(texts[row]))
        budget = BATCH_TOKENS[runtime.device.type]
        with tqdm(None, "Encoding texts", len(rows), False, disable=not runtime.verbose) as bar:
            for batch, tokens in _batches(tokenizer, texts, rows, budget):
                with torch.inference_mode():
                    states = network(input_ids=tokens.to(runtime.device)).last_hidden_state
                yield pack(batch, pool(states.float()))
                bar.update(len(batch))


def _batches(
    tokenizer: Tokenizer, texts: list[str], rows: list[int], budget: int
) -> Iterator[tuple[list[int], Tensor]]:
    """Yield rows whose texts have equally many tokens, and those tokens."""
    for span in slices(len(rows), CHUNK):
        encoded = tokenizer.encode_batch_fast([texts[row] for row in rows[span]])
        by_length = defaultdict(list)
        for row, encoding in zip(rows[span], encoded, strict=True):
            tokens = encoding.ids or [0]
            by_length[len(tokens)].append((row, tokens))
        for length, group in by_length.items():
            for batch in (group[part] for part in slices(len(group), max(1, budget // length))):
                yield [row for row, _ in batch], torch.tensor([tokens for _, tokens in batch])


def _read_tokenizer(folder: Path, config: Any) -> Tokenizer:
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
    limits = [
        read_settings(folder / "sentence_bert_config.json").get("max_seq_length"),
        read_settings(folder / "tokenizer_config.json").get("model_max_length"),
        getattr(config, "max_position_embeddings", None),
        MAX_TOKENS,
    ]
    tokenizer.enable_truncation(int(min(filter(None, limits))))
    tokenizer.no_padding()
    return tokenizer


def _read_pooling(folder: Path) -> Callable[[Tensor], Tensor]:
    """Follow the settings that sentence-transformers saved, or take the mean if there are none."""
    modules = {module["type"].split(".")[-1] for module in read_settings(folder / "modules.json")}
    settings = read_settings(folder / "1_Pooling" / "config.json")
    flagged = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, value in settings.items()
        if key.startswith("pooling_mode_") and value
    ]
    mode = str(settings.get("pooling_mode") or " and ".join(flagged) or "mean")
    if unknown := (modules - {"Transformer", "Pooling", "Normalize"}) | ({mode} - set(POOLINGS)):
        raise InputError(f"sortal cannot run its {min(unknown)} step")
    return POOLINGS[mode]


def _warn_if_foreign(texts: list[str]) -> None:
    sample = "".join(text[:100] for text in texts[:: 1 + len(texts) // 200])
    letters = [letter for letter in sample if letter.isalpha()]
    if len(letters) > 200 and sum(not one.isascii() for one in letters) > FOREIGN * len(letters):
        warn(f"The encoder is for English, and these texts seem not to be. Try {MULTILINGUAL}.")
