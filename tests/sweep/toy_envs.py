"""Small environments with known answers, of every kind that the runner must carry."""

import jax
import jax.numpy as jnp

import mlr_jax as mlr


class Constant(mlr.Environment):
    """Every round costs `regret`. In a share of the seeds, round 5's reward is NaN."""

    regret: float = mlr.real(0.1)
    broken_share: float = mlr.real(0.0)

    def spec(self, rounds):
        return mlr.BanditSpec(arms=2, dim=2, rounds=rounds)

    def init(self, key, spec):
        return jax.random.uniform(key) < self.broken_share

    def observe(self, key, state, step):
        return mlr.Scene(mlr.Arms(jnp.eye(2)), private=state & (step == 5))

    def respond(self, key, state, scene, action):
        regret = jnp.where(state, 1000, self.regret)
        return state, jnp.where(scene.private, jnp.nan, 0.5), {"regret": regret}


class Duel(Constant):
    """Arm 1 is better than arm 0 by 1."""

    def spec(self, rounds):
        return mlr.BanditSpec(arms=2, dim=2, rounds=rounds, feedback="duel")

    def respond(self, key, state, scene, action):
        outcome = (1 + action[0] - action[1]) / 2
        return state, outcome, {"regret": 1 - action.mean(), "weak_regret": 1 - action.max()}


class OneStepMDP(mlr.Environment):
    """Only action 0 pays. The regret is reported in hindsight, from the state."""

    def spec(self, rounds):
        return mlr.MDPSpec(states=1, actions=4, horizon=1, rounds=rounds)

    def init(self, key, spec):
        return jnp.zeros(2)

    def observe(self, key, state, step):
        return mlr.Scene(None)

    def respond(self, key, state, scene, policy):
        probs = policy.probs(0, 0)
        actions = jax.random.choice(key, 4, (1,), p=probs)
        episode = mlr.Episode(jnp.zeros(2, int), actions, 1.0 * (actions == 0), jnp.ones(1, bool))
        return state + jnp.array([1, probs[0]]), episode, {}

    def totals(self, state):
        return {"regret": state[0] - state[1]}
