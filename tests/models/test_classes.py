"""Each function class against plain NumPy."""

import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import special
from scipy.spatial.distance import cdist

import mlr_jax as mlr
from examples.oracle_classes import BALL, RADIUS, evaluate_ball, fit_ball
from tests.helpers import final_regret, sweep, unit_rows
from tests.kernels.test_ntk import Normalised, jacobian

RNG = np.random.default_rng(0)
INPUTS, QUERIES = unit_rows(RNG, 30, 3), unit_rows(RNG, 5, 3)
TARGETS, WEIGHTS, RIDGE = 0.5 + 0.2 * INPUTS[:, 0] + 0.05 * RNG.normal(size=30), RNG.uniform(0.2, 1, 30), 0.3
PLAIN = mlr.Units()
init = jax.jit(lambda model, *arguments: model.init(*arguments))
predict = jax.jit(lambda model, state, queries: model.predict(state, mlr.Arms(queries), len(queries)))


def fit(model, inputs=INPUTS, targets=TARGETS, weights=WEIGHTS, ridge=RIDGE, units=PLAIN, rounds=None):
    spec = mlr.BanditSpec(5, inputs.shape[1], rounds=rounds or len(inputs))
    state = init(model, jax.random.key(0), spec, np.array([ridge]), units)

    def add(state, row):
        step, x, target, weight = row
        return model.update(state, mlr.Point(x, 0), target, weight, 0, step)

    return jax.lax.scan(add, state, (np.arange(len(inputs)), inputs, targets, weights))


def estimates(model, state, queries=QUERIES):
    return np.asarray(predict(model, state, queries))[..., 0]


def kernel_regression(kernel):
    inverse = np.linalg.inv(kernel(INPUTS, INPUTS) + 1 + np.diag(RIDGE / WEIGHTS**2))
    cross = kernel(QUERIES, INPUTS) + 1
    variance = np.diag(kernel(QUERIES, QUERIES) + 1 - cross @ inverse @ cross.T)
    return cross @ inverse @ TARGETS, np.sqrt(variance / RIDGE)


def stationary(kind, lengthscale):
    def kernel(first, second):
        distance = cdist(first, second) / lengthscale
        if kind == "rbf":
            return np.exp(-(distance**2) / 2)
        nu = int(kind[-2]) / 2
        scaled = np.maximum(np.sqrt(2 * nu) * distance, 1e-30)
        return 2 ** (1 - nu) / special.gamma(nu) * scaled**nu * special.kv(nu, scaled)

    return kernel


@pytest.mark.parametrize("kind", ["rbf", "matern12", "matern32", "matern52"])
def test_kernels_exactly_and_through_features(x64, key, kind):
    model, kernel = mlr.Kernel(kind=kind, lengthscale=0.7, exact=True), stationary(kind, 0.7)
    np.testing.assert_allclose(estimates(model, fit(model)[0]), kernel_regression(kernel), rtol=1e-8)
    wide = mlr.Kernel(kind=kind, lengthscale=0.35, features=20_000)
    basis = wide.draw_basis(key, mlr.BanditSpec(1, 3, feature_norm=2))
    features = np.array([wide.embed(basis, x) for x in QUERIES])
    np.testing.assert_allclose(features @ features.T, kernel(QUERIES, QUERIES) + 1, atol=0.03)


def test_the_exact_ntk_is_ridge_regression_on_gradients(x64):
    model = mlr.NTK(exact=True, network=mlr.MLP((8, 8)))
    state, _ = fit(model)

    def features(points):
        return jacobian(model.network, state.basis.params, 3**0.5 * points) / float(state.basis.gradient_norm)

    expected = kernel_regression(lambda first, second: features(first) @ features(second).T)
    np.testing.assert_allclose(estimates(model, state), expected, rtol=1e-8)


@pytest.mark.parametrize("widths", ["full", "diagonal"])
@pytest.mark.parametrize("network", [mlr.MLP((6,)), Normalised()], ids=["dense", "other"])
def test_neural_widths_come_from_the_gradients(x64, widths, network):
    model = mlr.Neural(network, optax.set_to_zero(), widths=widths, features=None, refit_every=1000)
    state, _ = fit(model)
    seen, asked = (
        jacobian(network, state.start.params, 3**0.5 * points) / float(state.start.gradient_norm)
        for points in (INPUTS, QUERIES)
    )
    gram = RIDGE * np.eye(seen.shape[1]) + seen.T @ (WEIGHTS[:, None] ** 2 * seen)
    inverse = np.linalg.inv(gram if widths == "full" else np.diag(np.diag(gram)))
    mean = asked @ inverse @ seen.T @ (WEIGHTS**2 * TARGETS) if widths == "full" else np.zeros(5)
    width = np.sqrt(np.diag(asked @ inverse @ asked.T))
    np.testing.assert_allclose(estimates(model, state), [mean, width], rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_training_finds_the_weighted_mean_with_any_optimiser(loss):
    optimizer = optax.sgd(0.01)
    model = mlr.Neural(
        nn.Dense(1), optimizer, loss=loss, widths="diagonal", steps=3000, batch=256, refit_every=20
    )
    inputs, targets, weights = np.ones((21, 1)), np.arange(21) % 2.0, np.where(np.arange(21) % 2, 1, 0.5)
    state, _ = fit(model, inputs, targets, weights, ridge=1e-3)
    assert estimates(model, state, inputs[:1])[0, 0] == pytest.approx(0.8, abs=0.02)


def test_the_ridge_pulls_a_network_towards_its_initial_weights():
    model = mlr.Neural(nn.Dense(1, use_bias=False), optax.sgd(0.05), widths="diagonal", steps=300)
    state, _ = fit(model, np.ones((21, 1)), np.ones(21), np.ones(21), ridge=5.0)
    assert estimates(model, state, np.ones((1, 1)))[0, 0] == pytest.approx(20 / 25, abs=1e-3)


@pytest.mark.parametrize(("rate", "steps"), [(1e6, 50), (1.0, 2)], ids=["overflow", "finite"])
def test_diverged_training_is_flagged_and_undone(rate, steps):
    model = mlr.Neural(optimizer=optax.sgd(rate), steps=steps)
    state, codes = fit(model)
    assert np.flatnonzero(codes).tolist() == [20]
    assert codes[20] == mlr.Code.FIT_FAILED
    assert np.isfinite(estimates(model, state)).all()


def test_a_refit_stays_a_branch_under_vmap_when_given_the_step(key):
    agent, arms = mlr.NeuralUCB(), mlr.Arms(QUERIES)
    states = jax.vmap(agent.init, (0, None))(jax.random.split(key), mlr.BanditSpec(5, 3, rounds=10))

    def branches(clock):
        update = jax.vmap(
            lambda state, step: agent.update(key, state, arms, 0, 0.5, step if clock else None), (0, None)
        )
        return jax.jit(update).lower(states, 3).compile().as_text().count(" conditional(")

    assert (branches(clock=True), branches(clock=False)) == (1, 0)


def test_a_finite_class_enumerates_in_the_agents_units(x64):
    rows, units = RNG.normal(size=(6, 3)), mlr.Units(offset=2.0, scale=4.0)
    seen, asked = (INPUTS @ rows.T - 2) / 4, (QUERIES @ rows.T - 2) / 4
    best = (WEIGHTS**2 @ (seen - TARGETS[:, None]) ** 2).argmin()
    ratios = [
        (asked[:, i] - asked[:, j]) ** 2 / (WEIGHTS**2 @ (seen[:, i] - seen[:, j]) ** 2 + RIDGE)
        for i, j in itertools.combinations(range(6), 2)
    ]
    model = mlr.Finite(rows)
    expected = asked[:, best], np.sqrt(np.max(ratios, axis=0))
    np.testing.assert_allclose(estimates(model, fit(model, units=units)[0]), expected, rtol=1e-10)


def test_ucb_mlr_finds_the_true_member_of_a_finite_class_in_any_units():
    def first_coordinate(x, theta):
        return 100 + 10 * x[0]

    env = mlr.FunctionBandit(first_coordinate, dim=3, mean_range=(90, 110), noise=1)
    model = mlr.Finite(10 * np.vstack([unit_rows(RNG, 20, 3), [1, 0, 0]]), lambda row, x: 100 + row @ x)
    regret = sweep(mlr.UCBMLR(model=model), env, rounds=1000, seeds=8)[0].metrics["regret"].mean(axis=0)
    assert regret[-1] - regret[750] < 0.2 * regret[250] < 10


def test_an_oracle_class_fits_and_uses_the_upper_end_of_the_bracket(x64):
    units = mlr.Units(offset=0.5, scale=3.0)
    mean, width = estimates(BALL, fit(BALL, targets=(TARGETS - 0.5) / 3, units=units)[0])
    theta = np.linalg.lstsq(WEIGHTS[:, None] * INPUTS, WEIGHTS * (TARGETS - 0.5))[0]
    np.testing.assert_allclose(mean, QUERIES @ theta / 3, rtol=1e-7)
    gram = INPUTS.T @ (WEIGHTS[:, None] ** 2 * INPUTS) + RIDGE / (2 * RADIUS / 3) ** 2 * np.eye(3)
    ratios = width**2 / np.diag(QUERIES @ np.linalg.solve(gram, QUERIES.T))
    assert 1 <= ratios.min() <= ratios.max() <= 2 + 1e-9


@pytest.mark.parametrize(
    "model", [mlr.Kernel(exact=True), mlr.Neural(), BALL], ids=["exact", "neural", "oracle"]
)
def test_models_that_keep_data_refuse_a_long_horizon_and_flag_a_full_buffer(model):
    with pytest.raises(mlr.InputError, match="capacity of 99, but the horizon is 100"):
        sweep(mlr.UCBMLR(model=model.replace(capacity=99)), mlr.LinearBandit(), rounds=100)
    assert fit(model, rounds=28)[1][27:].tolist() == [0, mlr.Code.BUFFER_FULL, mlr.Code.BUFFER_FULL]


@pytest.mark.parametrize(
    "model", [mlr.Kernel(), mlr.NTK(), mlr.Finite(np.eye(3))], ids=["kernel", "ntk", "finite"]
)
def test_a_fixed_size_models_state_does_not_grow_with_the_horizon(model, key):
    def shapes(rounds):
        state = jax.eval_shape(model.init, key, mlr.BanditSpec(4, 3, rounds=rounds), jnp.ones(2))
        return [leaf.shape for leaf in jax.tree.leaves(state)]

    assert shapes(1000) == shapes(10_000)
    assert shapes(10**5) == shapes(10**9)


@pytest.mark.parametrize("model", [mlr.Kernel(), mlr.NTK(), mlr.Neural()], ids=mlr.to_expression)
def test_nonlinear_classes_learn_what_a_linear_one_cannot(model):
    own, linear = sweep([mlr.UCBMLR(model=model), mlr.LinUCB()], mlr.NonlinearBandit(), rounds=2000, seeds=4)
    assert final_regret(own).mean() < 0.5 * final_regret(linear).mean()


def test_an_oracles_span_follows_the_reward_range(key):
    model = mlr.Oracle(
        lambda inputs, targets, weights: fit_ball(inputs, targets / 100, weights),
        lambda theta, inputs: 100 * evaluate_ball(theta, inputs),
        centre=50,
    )
    state = model.init(key, mlr.BanditSpec(5, 3, rounds=4, reward_range=(0, 100)), jnp.ones(1))
    np.testing.assert_array_less(100, estimates(model, state)[1])


def test_the_exact_kernel_errs_upwards_in_float32():
    model, repeats = mlr.Kernel(exact=True), np.tile(INPUTS[:1], (1500, 1))
    state, codes = fit(model, repeats, np.zeros(1500), np.ones(1500), ridge=0.4 / 256)
    assert not codes.any()
    assert 1 <= estimates(model, state, repeats[:1])[1, 0] * 1500**0.5 < 2


def test_a_nan_score_at_one_arm_is_flagged_and_not_skipped(key):
    agent, arms = (
        mlr.LinUCB(model=mlr.Finite(np.ones((1, 1)), lambda row, x: jnp.sqrt(row @ x))),
        [[1.0], [-1.0]],
    )
    state = agent.init(key, mlr.BanditSpec(2, 1))
    assert agent.select(key, state, mlr.Arms(arms)).action == -1
    assert agent.select(key, state, mlr.Arms(arms, [True, False])).action == 0


@pytest.mark.parametrize(
    "model", [mlr.Linear(per_arm=True), mlr.Neural(mlr.MLP((8,)))], ids=["per arm", "neural"]
)
def test_compensation_changes_nothing_but_rounding(model):
    rows = np.tile(INPUTS, (5, 1)), np.tile(TARGETS, 5), np.tile(WEIGHTS, 5)
    plain, compensated = (estimates(model, fit(model, *rows, rounds=rounds)[0]) for rounds in (150, 20_000))
    np.testing.assert_allclose(compensated, plain, rtol=1e-3, atol=1e-5)


def test_the_effective_dimension_is_the_log_determinant(x64):
    gram = stationary("rbf", 1)(INPUTS, INPUTS) + 1
    expected = np.linalg.slogdet(np.eye(30) + gram / 0.2)[1]
    assert mlr.effective_dimension(mlr.Kernel(exact=True), INPUTS, ridge=0.2) == pytest.approx(expected)


def test_the_eluder_estimate_counts_independent_directions():
    linear, repeated_axes = mlr.Linear(intercept=False), np.tile(np.eye(6)[:4], (5, 1))
    assert mlr.eluder_dimension(mlr.Finite(np.eye(6)), repeated_axes) == 4
    assert mlr.eluder_dimension(linear, repeated_axes) == 4
    smooth, rough = (mlr.eluder_dimension(mlr.Kernel(lengthscale=scale), INPUTS) for scale in (3, 0.5))
    assert mlr.eluder_dimension(linear, INPUTS) < smooth < rough
