import itertools
import subprocess
import sys

import pytest
import torch

from sortal.exceptions import DivergenceError
from sortal.nn import training
from sortal.nn.training import Adam, Trainer, Update


@pytest.fixture
def trainer():
    return Trainer(device="cpu")


def parameter(*values):
    return torch.tensor(values, requires_grad=True)


def test_steps_match_torch_adam(trainer):
    ours, theirs = parameter(1.0, -2.0), parameter(1.0, -2.0)

    def terms(target):
        return {"fit": (ours - target).square().sum(), "size": ours.abs().sum()}

    settings = Adam(0.1, betas=(0.5, 0.9), weight_decay=0.01)
    trainer.train([Update([ours], terms, settings, {"size": 0.3})], itertools.count(), 10, "")
    reference = torch.optim.Adam([theirs], 0.1, betas=(0.5, 0.9), weight_decay=0.01)
    for target in range(10):
        reference.zero_grad()
        ((theirs - target).square().sum() + 0.3 * theirs.abs().sum()).backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_the_own_optimiser_spares_a_fit_the_import_of_torchs_compiler():
    """Once `torch.optim.Adam` stops importing it, that class can replace `_Optimiser`."""
    script = """
import itertools, sys, torch
from sortal.nn.training import Adam, Trainer, Update
weight = torch.ones(1, requires_grad=True)
update = Update([weight], lambda _: {"sum": weight.sum()}, Adam(0.1))
Trainer(device="cpu").train([update], itertools.count(), 1, "")
sys.modules["torch._dynamo"] = sys.modules.get("torch._dynamo")  # None makes an import fail
try:
    torch.optim.Adam([weight])
except ImportError:
    print("spared")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "spared"


def test_a_weight_may_follow_the_progress():
    update = Update([], dict, Adam(0.1), {"late": lambda progress: progress})
    assert update.total({"late": torch.tensor(8.0), "other": torch.tensor(1.0)}, 0.25) == 3


def test_adversaries_take_turns_and_move_only_their_own_parameters(trainer):
    critic, generator, turns = parameter(0.0), parameter(0.0), []

    def player(name, sign):
        def terms(batch):
            turns.append((name, batch))
            return {name: sign * (critic + generator).sum()}

        return terms

    updates = [
        Update([critic], player("critic", -1), Adam(1.0), repeats=2),
        Update([generator], player("generator", 1), Adam(1.0)),
    ]
    trainer.train(updates, itertools.count(), 2, "")
    assert turns == list(zip(["critic", "critic", "generator"] * 2, range(6), strict=True))
    assert (critic.item(), generator.item()) == pytest.approx((4, -2), rel=1e-4)


def test_divergence_names_the_term(trainer):
    weight = parameter(1.0)
    update = Update(
        [weight], lambda _: {"fine": weight.sum(), "root": weight.sqrt().sum()}, Adam(1)
    )
    with pytest.raises(DivergenceError, match=r"loss was nan at step 21\. Try a lower learning"):
        trainer.train([update], itertools.count(), 100, "")


@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
def test_either_precision_can_be_forced(trainer, monkeypatch, precision):
    monkeypatch.setenv("SORTAL_PRECISION", precision)
    weight, seen = torch.ones(2, 2, requires_grad=True), []

    def terms(_):
        seen.append((weight @ weight).dtype)
        return {"sum": weight.sum()}

    with torch.no_grad():
        trainer.train([Update([weight], terms, Adam(0.1))], itertools.count(), 1, "")
    assert seen == [getattr(torch, precision)]
    assert (weight < 1).all()


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_shows_time_left_only_when_asked(capsys, verbose):
    weight = parameter(1.0)
    update = Update([weight], lambda _: {"sum": weight.sum()}, Adam(0.1))
    Trainer(device="cpu", verbose=verbose).train([update], itertools.count(), 5, "Learning")
    shown = capsys.readouterr().err
    assert ("Learning" in shown and "0/5 [00:00<" in shown) if verbose else shown == ""


def test_batches_are_whole_and_do_not_repeat_rows_within_a_pass(trainer):
    batches = list(itertools.islice(trainer.batches(11, 5), 4))
    assert [len(batch) for batch in batches] == [5] * 4
    assert len(torch.cat(batches[:2]).unique()) == 10


def test_an_absent_device_is_named():
    with pytest.raises(ValueError, match=r"no device 'cuda:99' here\. Choose from auto, cpu"):
        Trainer(device="cuda:99")


@pytest.mark.parametrize("is_native", [True, False])
def test_precision_follows_the_hardware(monkeypatch, is_native):
    monkeypatch.delenv("SORTAL_PRECISION", raising=False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_native})
    assert training.uses_bfloat16(torch.device("cpu")) == is_native
    monkeypatch.setenv("SORTAL_PRECISION", "half")
    with pytest.raises(ValueError, match="auto, float32 or bfloat16"):
        training.uses_bfloat16(torch.device("cpu"))
