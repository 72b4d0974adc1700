"""TDVAE's contract, and what it learns in a few seconds."""

import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
import torch
from matplotlib import pyplot
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import sortal
from sortal import TDVAE, datasets
from sortal.forecast import training
from sortal.forecast.model import StateSpaceModel
from sortal.metrics import coverage, crps
from sortal.persistence import checkpoints

KEEP, SCALES, OFFSETS = 0.9, np.array([1e-3, 1e3]), np.array([-5, 0])


def decaying(n, length, seed=0):
    """Two AR(1) columns of variance 1 before their SCALES, which are a million apart."""
    noise = np.random.default_rng(seed).normal(size=(n, 50 + length, 2))
    return lfilter([np.sqrt(1 - KEEP**2)], [1, -KEEP], noise, axis=1)[:, 50:] * SCALES + OFFSETS


@pytest.fixture(scope="module")
def learned():
    return TDVAE(n_steps=250, belief_size=16).fit(decaying(600, 30))


CASES = {
    "vectors": lambda: (TDVAE(), decaying(6, 24)),
    "numbers, sequential": lambda: (TDVAE(max_gap=1, n_layers=1), decaying(6, 24)[..., 0]),
    "seasons": lambda: (TDVAE(season=np.int64(4)), decaying(6, 24)),
    "long vectors": lambda: (TDVAE(belief_size=16, state_size=4), np.tile(decaying(6, 24), 20)),
    "grey frames": lambda: (TDVAE(belief_size=16), datasets.sliding_digits(6, 24)[0] / 255),
    "colour frames": lambda: (TDVAE(belief_size=16), datasets.grid_game(6, 24)[0]),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    model, X = CASES[request.param]()
    return model.set_params(n_steps=2).fit(X), X


@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
    ],
)
def test_scikit_learn_checks_that_need_no_data(check):
    getattr(estimator_checks, f"check_{check}")("TDVAE", TDVAE())


def test_shapes(case):
    model, X = case
    assert model.transform(X).shape[:2] == X.shape[:2]
    assert model.transform(X).dtype == np.float32
    for draw in (model.forecast, model.rollout):
        samples = draw(X[:2, :9], [1, 40, 3], 4)
        assert samples.shape == (4, 2, 3, *X.shape[2:])
        assert np.isfinite(samples).all()
    assert np.isfinite(model.score(X, n_draws=2))


def test_seeds_saving_and_global_state(case):
    model, X = case
    states = torch.get_rng_state(), str(np.random.get_state())  # noqa: NPY002
    model.save("model.sortal")
    for other in (
        clone(model).fit(X),
        sortal.load("model.sortal"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert np.array_equal(other.forecast(X, [1, 5], 3), model.forecast(X, [1, 5], 3))
    assert not np.array_equal(*(model.rollout(X, [1], 3, None) for _ in range(2)))
    assert torch.equal(states[0], torch.get_rng_state())
    assert states[1] == str(np.random.get_state())  # noqa: NPY002


def test_pandas_output_in_scikit_learn_changes_no_answer():
    def answers():
        model, X = TDVAE(n_steps=1), decaying(2, 12)
        flat = model.fit_transform(np.vstack(X), ends=[12, 24])
        return [flat, model.transform(X), model.forecast(X, [1, 4], 3), model.score(X, n_draws=1)]

    expected = answers()
    with sklearn.config_context(transform_output="pandas"):
        found = answers()
    assert list(map(type, found)) == list(map(type, expected))
    np.testing.assert_equal(found, expected)


def test_a_belief_depends_only_on_its_own_past(case, monkeypatch):
    model, X = case
    whole = model.transform(X)
    monkeypatch.setattr(StateSpaceModel, "_chunk_rows", 11)  # long runs now come in pieces
    for run, beliefs in enumerate(model.transform([X[0, :5], X[1], X[2, :1], X[3, :5]])):
        assert beliefs == pytest.approx(whole[run, : len(beliefs)], abs=1e-4)


def test_updates_arrive_at_the_belief_of_the_whole_context(case):
    model, X = case
    X = X.astype(np.float64)
    X[0, 7] = X[:, 9] = np.nan
    belief = first = model.believe(X[:, :5])
    for step in range(5, 10):
        belief = model.update(belief, X[:, step])
    beliefs = model.transform(X)
    assert first.vectors == pytest.approx(beliefs[:, 4], abs=1e-4)
    assert belief.vectors == pytest.approx(beliefs[:, 9], abs=1e-4)
    assert model.forecast(belief, [2], 3) == pytest.approx(
        model.forecast(X[:, :10], [2], 3), rel=0.01, abs=1
    )


def test_forecasts_are_near_the_exact_ones_in_both_units(learned):
    X, horizons = decaying(500, 60, seed=1), np.array([1, 5, 40])  # the last takes three jumps
    samples, outcomes = learned.forecast(X[:, :20], horizons, 60), X[:, 19 + horizons]
    kept = KEEP ** horizons[:, None]
    mean, spread = OFFSETS + (X[:, 19, None] - OFFSETS) * kept, SCALES * np.sqrt(1 - kept**2)
    exact = np.random.default_rng(0).normal(mean, spread, samples.shape)
    assert (crps(samples, outcomes).mean(axis=0) < 1.1 * crps(exact, outcomes).mean(axis=0)).all()
    assert coverage(samples, outcomes) == pytest.approx(0.9, abs=0.04)


def test_a_rollout_is_one_future_and_a_forecast_is_not(learned):
    def correlation(samples):
        return np.corrcoef(samples[:, 0, :, 0].T)[0, 1]

    context = decaying(1, 20)
    assert correlation(learned.rollout(context, [14, 1], 1000)) > 0.75
    assert correlation(learned.forecast(context, [14, 15], 1000)) < 0.2


def test_the_score_rises_toward_the_true_likelihood(learned):
    X = decaying(60, 30, seed=1)
    mean = OFFSETS + KEEP * (X[:, :-1] - OFFSETS)
    true = norm.logpdf(X[:, 1:], mean, SCALES * np.sqrt(1 - KEEP**2)).sum(axis=2).mean()
    score = learned.score(X)
    assert learned.score(X, n_draws=1) < score < true + 0.01
    assert score > true - 0.15


def test_the_score_is_the_same_when_runs_come_in_chunks(learned, monkeypatch):
    monkeypatch.setattr("sortal.forecast.networks.normal", lambda _, *shape: torch.zeros(shape))
    X = decaying(10, 30, seed=1)
    whole = learned.score(X, n_draws=1)
    monkeypatch.setattr(StateSpaceModel, "_chunk_rows", 11)
    assert learned.score(X, n_draws=1) == pytest.approx(whole, abs=1e-3)


def test_missing_steps_widen_the_forecast(learned):
    X = decaying(200, 21, seed=1)
    context = np.where(np.arange(20)[:, None] < 16, X[:, :20], np.nan)
    samples = learned.forecast(context, [1])
    assert samples.std(axis=0).mean() > 1.3 * learned.forecast(X[:, :20], [1]).std(axis=0).mean()
    assert coverage(samples, X[:, 20:]) > 0.8


def test_a_trend_and_a_season_carry_on_beyond_all_that_was_seen():
    rng, steps = np.random.default_rng(0), np.arange(124)
    X = np.stack([rng.normal(steps + 3 * (steps % 7), 0.5), np.full(124, 14.62)], axis=1)
    model = TDVAE(n_steps=100, belief_size=16, n_layers=1).fit([X[:100]])
    assert model.seasons_.tolist() == [7, 0]
    for samples in (model.forecast([X[:100]], range(1, 25)), model.rollout([X[:100]], [1] * 24)):
        assert np.median(samples[:, 0], axis=0) == pytest.approx(X[100:], abs=2.5)
        assert samples[..., 1] == pytest.approx(14.62)
    with pytest.warns(UserWarning, match="season of 7"):
        assert np.isfinite(model.forecast([X[:3]], [1, 2])).all()


def test_showers_and_counts_are_forecast_about_as_well_as_by_their_own_past():
    rng = np.random.default_rng(0)
    X = np.stack([rng.exponential(5, 1500) * (rng.random(1500) < 0.4), rng.poisson(1, 1500)], 1)
    model = TDVAE(n_steps=100, belief_size=16, n_layers=1).fit([X[:1000]])
    tests = X[1000:].reshape(100, 5, 2)
    samples = model.forecast(tests[:, :4], [1])[:, :, 0]
    ours, past = (crps(one, tests[:, 4]).mean(0) for one in (samples, rng.choice(X, (100, 100))))
    assert (ours < 1.2 * past).all()
    assert samples.min() == 0
    assert not (samples[..., 1] % 1).any()


def test_a_fast_cycle_is_learned():
    rng = np.random.default_rng(0)
    X = rng.normal(np.sin(2.7 * np.arange(30) + rng.uniform(0, 7, (300, 1))), 0.1)[..., None]
    samples = (
        TDVAE(n_steps=120, belief_size=16, n_layers=1).fit(X).forecast(X[:50, :20], [1, 2, 5], 20)
    )
    assert crps(samples, X[:50, [20, 21, 24]]).mean() < 0.15  # the best is 0.06, a guess 0.4


def test_frames_are_learned():
    images = np.eye(1, 8)[None].repeat(4, axis=1)  # a bar
    frames = datasets.sliding_digits(100, 12, images)[0]
    model = TDVAE(n_steps=200, belief_size=32, n_layers=1, max_gap=3).fit(frames)
    places = model.forecast(frames[:, :6], [1, 3], 1)[0].sum(axis=2).argmax(axis=2)
    assert (places == frames[:, [6, 8], 0].argmax(axis=2)).mean() > 0.8


def test_one_very_long_series_with_gaps():
    X = decaying(1, 100_000)[0, :, 1]
    X[::7] = X[5000:9000] = np.nan
    model = TDVAE(n_steps=2).fit(X)
    assert model.max_gap_ == 128
    assert np.isfinite(model.transform(X)).all()


def test_a_table_of_quantiles_keeps_names_and_times(learned):
    X = decaying(2, 12)
    columns = {"run": ["b"] * 12 + ["a"] * 12, "t": [*range(0, 120, 10)] * 2}
    table = pl.DataFrame(columns | dict(zip("xy", np.vstack(X).T, strict=True)))
    model = TDVAE(n_steps=2).fit(table)
    said = model.quantiles(table.select("y", "t", "x", "run", extra=1), [1, 3], [0.5, 0.1])
    assert said.columns == ["series", "column", "time", "horizon", "q10", "q50"]
    assert said[:3, :4].rows() == [("a", "x", 120, 1), ("a", "x", 140, 3), ("a", "y", 120, 1)]
    assert model.quantiles(table, 1, [0.05, 0.975], 9).columns[4:] == ["q05", "q97.5"]
    medians = np.median(model.forecast(X[::-1], [1, 3], 1000), axis=0).swapaxes(1, 2)
    assert said["q50"].to_numpy() == pytest.approx(medians.ravel(), rel=1e-5)
    with pytest.raises(ValueError, match="no column 'y'"):
        model.forecast(table.drop("y"), [1])
    with pytest.raises(ValueError, match="cannot take a table"):
        learned.forecast(table, [1])


def test_a_stopped_fit_goes_on_to_the_same_end(monkeypatch):
    X, terms, calls = decaying(6, 24), training.loss_terms, []

    def stop_once(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return terms(*arguments)

    whole = TDVAE(n_steps=5).fit(X)
    monkeypatch.setattr(checkpoints, "SAVE_EVERY", 0)
    monkeypatch.setattr(training, "loss_terms", stop_once)
    with pytest.raises(KeyboardInterrupt):
        clone(whole).fit(X, checkpoint="kept")
    assert np.array_equal(clone(whole).fit(X, checkpoint="kept").transform(X), whole.transform(X))
    assert len(calls) == 4 + 4
    with pytest.raises(ValueError, match="other items"):
        clone(whole).fit(X[1:], checkpoint="kept")


REFUSED = {
    "horizons must be whole": lambda model, X: model.forecast(X, [0, 1]),
    "gaps must be whole": lambda model, X: model.rollout(X, [1.5]),
    "fewer samples": lambda model, X: model.forecast(X, range(1, 999), 10**5),
    r"give one run as \[run\]": lambda model, X: model.forecast(X[0], [1]),
    "a step of each run": lambda model, X: model.update(model.believe(X), X[0, 0]),
    "No step can be scored": lambda model, X: model.score(X[:, :1]),
    "between 0 and 1": lambda model, X: model.quantiles(X, [1], [5, 95]),
    "at least 10 steps": lambda model, X: clone(model).fit(X[:, :2]),
    "Column 1 .* has no value": lambda model, X: clone(model).fit(X * [1, np.nan]),
    "nothing to learn": lambda model, X: clone(model).fit(0 * X),
    "must be even": lambda model, X: TDVAE(state_size=3).fit(X),
    "shorter season": lambda model, X: TDVAE(season=12).fit(X),
    "Shrink them": lambda model, X: TDVAE().fit(np.zeros((1, 12, 200, 4))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause(cause, learned):
    with pytest.raises(ValueError, match=cause):
        REFUSED[cause](learned, decaying(3, 12))


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        TDVAE().forecast(decaying(1, 5), [1])


def test_the_figure_has_a_fan_for_each_run_and_column(learned):
    figure = sortal.plot.forecast(learned, decaying(2, 20), 5)
    assert [len(ax.collections) for ax in figure.axes] == [2] * 4
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("first", "stride"), [("9999-12-12", 1), ("0001-01-01", 1), ("2024-01-01", 150_000)]
)
def test_the_figure_takes_dates_at_the_ends_of_the_calendar(first, stride):
    days = np.datetime64(first) + stride * np.arange(20)
    table = pl.DataFrame({"day": days, "sold": decaying(1, 20)[0, :, 1]})
    figure = sortal.plot.forecast(TDVAE(n_steps=1).fit(table), table, 5)
    figure.draw_without_rendering()
    seen, median = figure.axes[0].lines
    assert (np.diff([*seen.get_xdata(), *median.get_xdata()]) > 0).all()
    pyplot.close(figure)


def test_the_figure_of_frames_has_the_past_and_three_futures_of_each_run():
    frames = np.random.default_rng(0).random((2, 12, 4, 6))
    frames[0, -2] = np.nan
    figure = sortal.plot.forecast(TDVAE(n_steps=1, belief_size=4).fit(frames), frames, 2)
    (ax,) = figure.axes
    is_drawn = (ax.images[0].get_array() < 255).any(axis=2)[::5, ::7]
    assert is_drawn.sum(axis=1).tolist() == [3 + 2, 2, 2, 4 + 2, 2, 2]
    assert [label.get_text() for label in ax.get_xticklabels()[-3:]] == ["now", "+1", "+2"]
    pyplot.close(figure)
