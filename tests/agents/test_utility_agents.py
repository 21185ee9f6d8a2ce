"""The dueling, ranking and binary agents against float64 transcriptions."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import special

import mlr_jax as mlr
from examples.oracle_classes import BALL
from tests.helpers import assert_same_tree, final_regret, learn_all, sweep
from tests.reference import ndb as reference

ARMS, DIM, ROUNDS = 6, 3, 88  # the last round is one with a refit
RNG = np.random.default_rng(0)
PAST, QUERY = RNG.uniform(-1, 1, (ROUNDS, ARMS, DIM)), RNG.uniform(-1, 1, (ARMS, DIM))
PAIRS = RNG.integers(ARMS, size=(ROUNDS, 2))
DUELLED = np.take_along_axis(PAST, PAIRS[..., None], axis=1)
DIFFERENCES = DUELLED[:, 0] - DUELLED[:, 1]
WINS = np.digitize(DIFFERENCES @ [2, -1, 0.5] + RNG.logistic(size=ROUNDS), [-0.3, 0.3]) / 2
CLICKS = 1.0 * (DUELLED[:, 0] @ [2, -1, 0.5] > RNG.logistic(size=ROUNDS))
TINY = mlr.Neural(mlr.MLP((5, 4), "relu"), learning_rate=0.02, steps=5, batch=None, features=None)


def trained(agent, link="logistic", rounds=ROUNDS):
    kind = agent.accepts[0]
    state = agent.init(jax.random.key(0), mlr.BanditSpec(ARMS, DIM, ROUNDS, feedback=kind, link=link))
    log = (PAST, PAIRS, WINS) if kind == "duel" else (PAST, PAIRS[:, 0], CLICKS)
    features, actions, outcomes = (column[:rounds] for column in log)
    state = learn_all(agent, state, mlr.Arms(features), actions, outcomes)
    mlr.check(state)
    return state


def decide(agent, state):
    return agent.select(jax.random.key(1), state, mlr.Arms(QUERY))


def many_decisions(agent, state, count=20_000):
    keys = jax.random.split(jax.random.key(2), count)
    return jax.vmap(lambda key: agent.select(key, state, mlr.Arms(QUERY)))(keys)


def gradients(params, points):
    outputs, rows = zip(*(reference.network(params, x) for x in points.reshape(-1, DIM)), strict=True)
    return np.reshape(outputs, points.shape[:-1]), np.reshape(rows, (*points.shape[:-1], -1))


@pytest.mark.parametrize(
    ("agent", "wide"),
    [
        (mlr.NDBUCB.paper(ridge=0.5, kappa=0.7, bonus=1.3), True),  # more weights than rounds: n x n
        (mlr.NDBUCB.paper(ridge=0.5, kappa=0.7, bonus=1.3), False),  # fewer: p x p
        (mlr.NDBUCB.paper(ridge=0.5, widths="diagonal"), False),
        (mlr.NDBUCB.theory(ridge=0.05, effective_dimension=7, norm=2), True),
        (mlr.NCBFUCB.paper(ridge=0.5), True),
        (mlr.NCBFUCB.theory(ridge=0.05, widths="diagonal"), False),
    ],
)
def test_neural_scores_match_the_paper_given_the_weights(agent, wide, x64):
    width = 12 if wide else 5
    agent = agent.replace(model=TINY.replace(network=mlr.MLP((width, 4), "relu")))
    state = trained(agent)
    now, first = state.learned.fit.params, state.learned.basis.start.params
    assert abs(ravel_pytree(now)[0] - ravel_pytree(first)[0]).max() > 0.1

    prior, theory = agent.ridge / agent.kappa, hasattr(agent, "delta")
    if theory:
        beta = math.sqrt(agent.effective_dimension + 2 * math.log(1 / agent.delta)) / agent.kappa
        nu = (beta + agent.norm * math.sqrt(prior) + 1) / math.sqrt(prior)
    else:
        nu = agent.bonus
    past, features = (
        gradients(first, points)[1] / math.sqrt(width) if theory else gradients(now, points)[1]
        for points in (DUELLED, QUERY)
    )
    is_duel, means = "duel" in agent.accepts, gradients(now, QUERY)[0]
    matrix = reference.design(past[:, 0] - past[:, 1] if is_duel else past[:, 0], prior)
    matrix = np.diag(np.diag(matrix)) if agent.widths == "diagonal" else matrix
    decision = decide(agent, state)
    if is_duel:
        greedy, expected = reference.challenger_bounds(means, features, matrix, nu * math.sqrt(prior))
        assert decision.action.tolist() == [greedy, expected.argmax()]
    else:
        expected = means + nu * math.sqrt(prior) * reference.norms(features, matrix)
    np.testing.assert_allclose(decision.scores, expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("variant", [mlr.NDBUCB.paper, mlr.NDBUCB.theory])
def test_a_refit_descends_the_variants_objective(variant, x64):
    import optax

    rate, ridge = 0.05, 0.3
    agent = variant(TINY.replace(optimizer=optax.sgd(rate), steps=2), ridge, refit_every=ROUNDS)
    learned = trained(agent).learned
    start, useful = learned.basis.start.params, PAIRS[:, 0] != PAIRS[:, 1]
    theta_0, unravel = ravel_pytree(start)

    def gradient(theta):
        outputs, rows = gradients(jax.device_get(unravel(theta)), DUELLED)
        fit = (special.expit(outputs[:, 0] - outputs[:, 1]) - WINS) @ (rows[:, 0] - rows[:, 1])
        # The theory's objective is (1) times the width, 5.
        return fit + (2 * ridge * theta if variant is mlr.NDBUCB.paper else 5 * ridge * (theta - theta_0))

    theta = np.asarray(theta_0)
    for _ in range(2):
        theta = theta - rate * gradient(theta) / useful.sum()
    np.testing.assert_allclose(ravel_pytree(learned.fit.params)[0], theta, atol=1e-9)


def test_the_default_weights_v_by_the_slope_and_steps_between_refits(x64):
    agent = mlr.NDBUCB(TINY.replace(refit_every=ROUNDS - 1), ridge=0.2, bonus=0.7)
    state = trained(agent)
    params, start = state.learned.fit.params, state.learned.basis.start
    (outputs, past), (means, features) = (gradients(params, start.input_scale * x) for x in (DUELLED, QUERY))
    gaps, rows = outputs[:, 0] - outputs[:, 1], (past[:, 0] - past[:, 1]) / float(start.gradient_norm)
    features /= float(start.gradient_norm)
    assert 0 < abs(gaps[-1]) < 1  # too small to make the last step a cautious one
    matrix = reference.design(rows, 0.2, np.maximum(reference.slope(gaps), 0.015))
    means += features @ np.linalg.solve(matrix, rows[-1] * (WINS[-1] - special.expit(gaps[-1])))
    _, expected = reference.challenger_bounds(means, features, matrix, 0.7)
    np.testing.assert_allclose(decide(agent, state).scores, expected, rtol=1e-6)


@pytest.mark.parametrize("link", ["logistic", "thurstone"])
def test_lindb_matches_its_definition(link, dtype):
    agent = mlr.LinDBUCB(ridge=0.5, kappa=0.25, bonus=1.5, refit_every=1)
    means = QUERY @ reference.fit(DIFFERENCES, WINS, 0.5, link)
    _, expected = reference.challenger_bounds(means, QUERY, reference.design(DIFFERENCES, 2), 1.5 * 2**0.5)
    tolerance = 1e-6 if dtype == "float64" else 1e-3
    np.testing.assert_allclose(decide(agent, trained(agent, link)).scores, expected, atol=tolerance)


def test_the_default_schedule_stays_at_the_exact_fit(key):
    agent, rng = mlr.LinDBUCB(bonus=0), np.random.default_rng(1)
    pairs = rng.uniform(-1, 1, (1023, 2, DIM))  # the last refit is as far back as it can be
    rows = pairs[:, 0] - pairs[:, 1]
    wins = 1.0 * (rows @ [2, -1, 0.5] > rng.logistic(size=1023))
    state = agent.init(key, mlr.BanditSpec(2, DIM, 1023, feedback="duel"))
    state = learn_all(agent, state, mlr.Arms(pairs), np.tile([0, 1], (1023, 1)), wins)
    theta = reference.fit(rows, wins, 1)
    error = np.asarray(state.learned.fit.newton.theta[0]) - theta
    assert 0 < error @ reference.design(rows, 1, reference.slope(rows @ theta)) @ error < 0.02**2


@pytest.mark.parametrize("agent", [mlr.LinDBTS(bonus=2), mlr.NCBFTS.paper(mlr.LinDBTS().model, bonus=2)])
def test_sampled_scores_are_independent_draws_with_the_widths_as_spread(agent):
    is_duel = "duel" in agent.accepts
    rows, outcomes = (DIFFERENCES, WINS) if is_duel else (DUELLED[:, 0], CLICKS)
    means = QUERY @ reference.fit(rows, outcomes, 1 if is_duel else 2)
    anchor = means.argmax()
    spread = 2 * reference.norms(QUERY - is_duel * QUERY[anchor], reference.design(rows, 1))
    scores = np.asarray(many_decisions(agent, trained(agent)).scores)
    np.testing.assert_allclose(scores.mean(axis=0), means - is_duel * means[anchor], atol=0.02)
    np.testing.assert_allclose(np.cov(scores.T), np.diag(spread**2), atol=0.04 * spread.max() ** 2)


def test_the_glm_agents_match_their_definitions(x64):
    rows = DUELLED[:, 0]
    theta = reference.fit(rows, CLICKS, 0.5)
    agent = mlr.GLMUCB(ridge=0.5, bonus=2)
    expected = QUERY @ theta + 2 * reference.norms(QUERY, reference.design(rows, 0.5))
    np.testing.assert_allclose(decide(agent, trained(agent)).scores, expected, atol=1e-6)

    agent = mlr.GLMTS(ridge=0.5, bonus=2)
    scores = np.asarray(many_decisions(agent, trained(agent)).scores)
    covariance = (
        4 * QUERY @ np.linalg.solve(reference.design(rows, 0.5, reference.slope(rows @ theta)), QUERY.T)
    )
    np.testing.assert_allclose(scores.mean(axis=0), QUERY @ theta, atol=0.03)
    np.testing.assert_allclose(np.cov(scores.T), covariance, atol=0.04 * covariance.max())


def test_maxinp_and_colstim_match_their_definitions(x64):
    means, matrix = QUERY @ reference.fit(DIFFERENCES, WINS, 1), reference.design(DIFFERENCES, 1)
    state, sizes = trained(mlr.MaxInP()), set()
    for bonus in (0.0, 5.0, None):
        eta = 2 * math.sqrt(DIM * math.log(ROUNDS)) if bonus is None else bonus
        pair, leads = reference.max_informative_pair(means, QUERY, matrix, eta)
        decision = decide(mlr.MaxInP(bonus=bonus), state)
        np.testing.assert_allclose(decision.scores, leads, atol=1e-6)
        assert set(decision.action.tolist()) == pair
        sizes.add(len(pair))
    assert sizes == {1, 2}

    gumbel = np.clip(np.random.default_rng(0).gumbel(size=(20_000, ARMS)), -8, 8)
    # This early, the coin always falls on its first case.
    for shared_first, noise in ((False, gumbel), (True, gumbel[:, :1])):
        decisions = many_decisions(mlr.CoLSTIM(bonus=8, shared_first=shared_first), state)
        firsts = (means + noise * reference.norms(QUERY, matrix)).argmax(axis=1)
        shares = [np.bincount(arms, minlength=ARMS) / 20_000 for arms in (decisions.action[:, 0], firsts)]
        np.testing.assert_allclose(*shares, atol=0.015)
        first = decisions.action[0, 0]
        expected = means - means[first] + 8 * reference.norms(QUERY - QUERY[first], matrix)
        np.testing.assert_allclose(decisions.scores[0], expected, atol=1e-6)
    warming = many_decisions(mlr.CoLSTIM(warm_up=ROUNDS + 1), state).action
    np.testing.assert_allclose(np.bincount(warming @ np.array([ARMS, 1])) / 20_000, 1 / ARMS**2, atol=0.005)


@pytest.mark.parametrize("ranked", [1, 4])
def test_a_slate_follows_the_plackett_luce_rule(ranked, key, x64):
    rng, agent = np.random.default_rng(2), mlr.LinDBUCB(bonus=12)
    slates = np.argsort(rng.random((ROUNDS, ARMS)))[:, :4]
    shown = np.take_along_axis(PAST, slates[..., None], axis=1)
    places = np.argsort(-shown @ [2, -1, 0.5] - rng.gumbel(size=(ROUNDS, 4)))
    state = agent.init(key, mlr.RankingSpec(ARMS, DIM, ROUNDS, slate=4, ranked=ranked))
    state = learn_all(agent, state, mlr.Arms(PAST), slates, places[:, :ranked])

    orders = np.take_along_axis(shown, places[..., None], axis=1)
    theta = reference.minimise(
        lambda theta: theta @ theta / 2 + sum(reference.plackett_luce(u, ranked) for u in orders @ theta), DIM
    )
    matrix = reference.ranking_design(orders, ranked, 1)
    for query in rng.uniform(-1, 1, (20, ARMS, DIM)):
        decision = agent.select(key, state, mlr.Arms(query))
        assert decision.action.tolist() == reference.slate(query @ theta, query, matrix, 12, 4)
        expected = reference.challenger_bounds(query @ theta, query, matrix, 12)[1]
        np.testing.assert_allclose(decision.scores, expected, atol=1e-5)

    bad = [np.full(ranked, 4), np.full(ranked, -1)] + [np.zeros(ranked, int)] * (ranked > 1)
    for places in bad:
        after, _ = agent.update(key, state, mlr.Arms(QUERY), slates[0], places)
        assert after.status.code == mlr.Code.FEEDBACK_OUT_OF_RANGE
    two_left = mlr.Arms(QUERY, np.arange(ARMS) < 2)
    assert set(agent.select(key, state, two_left).action[:2].tolist()) == {0, 1}
    assert agent.select(key, state, two_left).action.max() == 1


@pytest.mark.parametrize("agent", [mlr.LinDBTS(), mlr.NDBUCB(TINY)], ids=["LinDBTS", "NDBUCB"])
def test_a_slate_of_two_with_repeats_is_the_dueling_rule(agent, key, x64):
    specs = (
        mlr.BanditSpec(ARMS, DIM, 45, feedback="duel"),
        mlr.RankingSpec(ARMS, DIM, 45, slate=2, repeats=True),
    )
    duel, ranking = (agent.init(key, spec) for spec in specs)
    for step, key in enumerate(jax.random.split(key, 45)):  # noqa: B020
        arms, won = mlr.Arms(PAST[step]), int(CLICKS[step])
        one, other = (agent.select(key, state, arms) for state in (duel, ranking))
        np.testing.assert_array_equal(one.action, other.action)
        np.testing.assert_allclose(np.diff(one.scores), np.diff(other.scores), atol=1e-5)
        duel, _ = agent.update(key, duel, arms, one.action, won)
        ranking, _ = agent.update(key, ranking, arms, one.action, 1 - won)
    mlr.check(ranking)


def test_an_exact_kernel_gives_the_fit_and_widths_of_its_feature_space(x64):
    agent = mlr.NDBUCB(mlr.Kernel(exact=True), ridge=0.5, bonus=1)
    points = np.concatenate([DUELLED[:40].reshape(-1, DIM), QUERY])
    values, vectors = np.linalg.eigh(np.exp(-((points[:, None] - points[None]) ** 2).sum(axis=2) / 2) + 1)
    features = vectors * np.sqrt(values.clip(0))
    rows, features = features[:80:2] - features[1:80:2], features[80:]
    theta = reference.fit(rows, WINS[:40], 0.5)
    matrix = reference.design(rows, 0.5, reference.slope(rows @ theta))
    _, expected = reference.challenger_bounds(features @ theta, features, matrix, 1)
    np.testing.assert_allclose(decide(agent, trained(agent, rounds=40)).scores, expected, atol=1e-4)


def test_a_finite_class_gives_its_most_likely_member_and_exact_widths(x64):
    members = np.random.default_rng(3).normal(size=(12, DIM))
    agent, gaps = mlr.LinDBUCB(mlr.Finite(members), bonus=2), DIFFERENCES @ members.T
    losses = -WINS @ special.log_expit(gaps) - (1 - WINS) @ special.log_expit(-gaps)
    means = QUERY @ members[losses.argmin()]
    leads = (QUERY - QUERY[means.argmax()]) @ members.T
    distances = 1 + ((gaps[:, :, None] - gaps[:, None, :]) ** 2).sum(axis=0)
    widths = np.sqrt(((leads[:, :, None] - leads[:, None, :]) ** 2 / distances).max(axis=(1, 2)))
    np.testing.assert_allclose(decide(agent, trained(agent)).scores, means + 2 * widths, atol=1e-9)


@pytest.mark.parametrize("model", [mlr.Kernel(), mlr.NTK(), BALL], ids=["Kernel", "NTK", "Oracle"])
def test_other_models_learn_from_duels(model):
    env = mlr.DuelingBandit("linear" if model is BALL else "square", dim=3)
    own, uniform = sweep([mlr.NDBUCB(model), mlr.Uniform()], env, rounds=200, seeds=4)
    assert final_regret(own).mean() < 0.5 * final_regret(uniform).mean()


@pytest.mark.parametrize("agent", [mlr.NDBUCB.theory, mlr.NCBFTS.theory])
@pytest.mark.parametrize("rounds", [4, 30], ids=["n x n", "p x p"])
def test_the_effective_dimension_is_the_papers(agent, rounds, x64):
    agent = agent(TINY, ridge=0.4)
    spec = mlr.BanditSpec(ARMS, DIM, feedback=agent.accepts[0])
    params = agent.learner(spec).draw_basis(jax.random.key(5)).start.params
    features = gradients(params, PAST[:rounds])[1] / math.sqrt(5)
    expected = reference.effective_dimension(features, 0.4 / agent.kappa, pairs="duel" in agent.accepts)
    assert agent.for_contexts(PAST[:rounds], seed=5).effective_dimension == pytest.approx(expected)


@pytest.mark.parametrize(
    "agent", [mlr.LinDBUCB(ridge=1e-3), mlr.NDBUCB(), mlr.NDBUCB.paper()], ids=mlr.to_expression
)
def test_an_arm_that_always_wins_keeps_a_finite_estimate(agent, key):
    state = agent.init(key, mlr.BanditSpec(ARMS, DIM, 600, feedback="duel"))
    log = mlr.Arms(np.stack([QUERY] * 600)), np.tile([0, 1], (600, 1)), np.ones(600)
    state = learn_all(agent, state, *log)
    mlr.check(state)
    means = agent.utilities(jax.device_get(state), mlr.Arms(QUERY))
    assert 3 < means[0] - means[1] < 30
    assert np.isfinite(decide(agent, state).scores).all()


def test_features_in_the_thousands_are_fitted_in_float32(key):
    agent, features = mlr.GLMUCB(), (1000 * PAST + [0, 0, 5000])[:60]
    state = agent.init(key, mlr.BanditSpec(ARMS, DIM, 60, feedback="binary"))
    state = learn_all(agent, state, mlr.Arms(features), PAIRS[:60, 0], CLICKS[:60])
    mlr.check(state)
    rows = features[np.arange(60), PAIRS[:60, 0]] / 1000
    expected = rows[:ARMS] @ reference.fit(rows, CLICKS[:60], 1e-6)
    expected += reference.norms(rows[:ARMS], reference.design(rows, 1e-6))
    np.testing.assert_allclose(
        agent.select(key, state, mlr.Arms(1000 * rows[:ARMS])).scores, expected, atol=0.01
    )


def test_a_self_duel_is_not_stored_and_a_full_log_is_flagged(key):
    agent, arms = mlr.LinDBUCB(), mlr.Arms(QUERY)
    state = agent.init(key, mlr.BanditSpec(ARMS, DIM, 2, feedback="duel"))
    for pair in ([0, 1], [2, 2], [2, 2], [1, 3]):
        state, _ = agent.update(key, state, arms, pair, 1)
    mlr.check(state)
    after, _ = agent.update(key, state, arms, [0, 1], 1)
    assert after.status.code == mlr.Code.BUFFER_FULL
    assert_same_tree(after.learned, state.learned)


@pytest.mark.parametrize("clock", [True, False], ids=["with step", "without"])
def test_refits_stay_a_real_branch_under_vmap(clock, key):
    import optax

    steps = []

    def count(changes, params):
        jax.debug.callback(lambda: steps.append(1))
        return changes

    model = TINY.replace(
        optimizer=optax.chain(optax.stateless(count), optax.sgd(0.01)), steps=1, refit_every=10
    )
    agent, spec = mlr.NDBUCB.paper(model, widths="diagonal"), mlr.BanditSpec(ARMS, DIM, 30, feedback="duel")
    states = jax.vmap(lambda key: agent.init(key, spec))(jax.random.split(key, 3))

    def update(state, won, step):
        return agent.update(key, state, mlr.Arms(QUERY), [0, 1], won, step if clock else None)[0]

    for step in range(25):
        states = jax.vmap(update, (0, 0, None))(states, jnp.array([0.0, 0.5, 1.0]), step)
    jax.effects_barrier()
    assert 2 <= len(steps) <= 2 * 3


def test_arms_with_their_own_parameters_learn_apart(key):
    contexts = np.stack([PAST[:, 0, 0], np.ones(ROUNDS)], axis=1)
    agent, played = mlr.GLMUCB(), PAIRS[:, 0] % 2
    state = agent.init(key, mlr.BanditSpec(2, 2, ROUNDS, feedback="binary", context=True))
    state = learn_all(agent, state, mlr.Context(contexts), played, CLICKS)
    for arm, score in enumerate(agent.select(key, state, mlr.Context(contexts[0])).scores):
        rows = contexts[played == arm]
        width = reference.norms(contexts[:1], reference.design(rows, 1))[0]
        assert score == pytest.approx(
            contexts[0] @ reference.fit(rows, CLICKS[played == arm], 1) + width, abs=1e-3
        )

    agent = mlr.LinDBUCB()
    state = agent.init(key, mlr.BanditSpec(ARMS, 2, ROUNDS, feedback="duel", context=True))
    state = learn_all(agent, state, mlr.Context(contexts), PAIRS, WINS)
    blocks = np.stack([np.kron(np.eye(ARMS), x) for x in contexts])
    rows = blocks[np.arange(ROUNDS), PAIRS[:, 0]] - blocks[np.arange(ROUNDS), PAIRS[:, 1]]
    means = blocks[0] @ reference.fit(rows, WINS, 1)
    _, expected = reference.challenger_bounds(means, blocks[0], reference.design(rows, 1), 1)
    np.testing.assert_allclose(agent.select(key, state, mlr.Context(contexts[0])).scores, expected, atol=1e-3)


def test_refits_batched_as_on_an_accelerator_match_each_seed_alone(key, x64, monkeypatch):
    agent = mlr.NDBUCB(TINY.replace(network=mlr.MLP((12, 4), "tanh"), refit_every=22), ridge=0.2)
    start = agent.init(key, mlr.BanditSpec(ARMS, DIM, ROUNDS, feedback="duel"))
    # The second seed mostly duels itself, so its log is a block shorter.
    pairs = np.stack([PAIRS, np.where(np.arange(ROUNDS)[:, None] % 4 == 0, PAIRS, 0)])

    def scores(pairs):
        return jnp.diff(decide(agent, learn_all(agent, start, mlr.Arms(PAST), pairs, WINS)).scores)

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    np.testing.assert_allclose(jax.vmap(scores)(pairs), jax.lax.map(scores, pairs), atol=1e-6)
