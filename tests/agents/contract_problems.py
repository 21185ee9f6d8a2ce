"""A small problem of each kind, with a short log of good rounds and a list of bad ones.

Every round of a kind has the same types, so that the contract's tests share one compiled update.
"""

import numpy as np

import mlr_jax as mlr
from tests.helpers import river_kernels, unit_rows

ARMS, DIM, ROUNDS = 5, 3, 10
FEATURES = unit_rows(np.random.default_rng(0), ARMS, DIM)
EVERY_ARM = np.ones(ARMS, bool)
RIVER = mlr.RiverSwim(states=3, horizon=6)
KERNELS = mlr.Finite(river_kernels(RIVER))
# LinearBandit's means are in this class, up to the spacing of its directions.
MEANS = mlr.Finite(unit_rows(np.random.default_rng(0), 200, 3), lambda row, x: 0.5 + row @ x[-3:] / 8**0.5)


class Bandit:
    def __init__(self, kind, told_variances):
        self.kind = kind
        self.variances = np.linspace(0.01, 0.1, ARMS) if told_variances else None
        self.spec = mlr.BanditSpec(ARMS, DIM, 100, (-2, 1) if kind == "reward" else (0, 1), kind)
        self.other_spec = self.spec.replace(feature_norm=2.0, reward_range=(0, 3 if kind == "reward" else 1))
        self.observation = mlr.Arms(FEATURES, EVERY_ARM, self.variances)
        self.scores_shape = (ARMS,)
        self.env, self.rounds, self.share = {
            "reward": (mlr.LinearBandit(dim=4, arms=8), 600, 0.3),
            "duel": (mlr.DuelingBandit("linear", dim=3, scale=3), 600, 0.3),
            "binary": (mlr.BinaryBandit("linear", dim=3, scale=3), 600, 0.4),
        }[kind]

    def round(self, arm=0, feedback=0, features=FEATURES, available=EVERY_ARM):
        """In a duel, the arm meets the last one."""
        action = np.int32([arm, ARMS - 1] if self.kind == "duel" else arm)
        return mlr.Arms(features, available, self.variances), action, np.float32(feedback)

    def log(self):
        """Rewards are all negative."""
        arms = np.arange(ROUNDS) % ARMS
        return [self.round(arm, -1 - arm / 10 if self.kind == "reward" else arm == 1) for arm in arms]

    def bad_rounds(self):
        poisoned = np.where(np.arange(ARMS)[:, None] == 2, np.inf, FEATURES)
        return [
            (self.round(feedback=np.nan), mlr.Code.NONFINITE_FEEDBACK),
            (self.round(feedback=1.01), mlr.Code.FEEDBACK_OUT_OF_RANGE),
            (self.round(feedback=self.spec.reward_range[0] - 0.01), mlr.Code.FEEDBACK_OUT_OF_RANGE),
            (self.round(ARMS), mlr.Code.INVALID_ACTION),
            (self.round(-1), mlr.Code.INVALID_ACTION),
            (self.round(available=np.arange(ARMS) > 0), mlr.Code.INVALID_ACTION),
            (self.round(-1, available=~EVERY_ARM), mlr.Code.NO_ARM_AVAILABLE),
            (self.round(2, features=poisoned), mlr.Code.NONFINITE_FEATURES),
            (self.round(0, features=poisoned), mlr.Code.NONFINITE_FEATURES),
        ]


class Episodic:
    kind, observation, scores_shape = "episode", None, (6, 3, 2)
    spec = RIVER.spec(100)
    other_spec = spec.replace(max_reward=2.0, rewards=2 * spec.rewards)
    env, rounds, share = RIVER, 600, 0.3
    policy = mlr.Policy(np.full(scores_shape, 0.5), np.random.default_rng(0).uniform(0, 3, (7, 3)))

    def round(
        self, states=(0, 1, 1, 2, 2, 1, 0), actions=(1, 1, 1, 1, 0, 0), rewards=0.0, active=True, **policy
    ):
        rewards, active = np.full(6, rewards, float), np.full(6, active, bool)
        return (
            None,
            self.policy.replace(**policy),
            mlr.Episode(np.array(states), np.array(actions), rewards, active),
        )

    def log(self):
        return [self.round(), self.round((0, 0, 0, 1, 2, 2, 2), (0, 1, 1, 1, 1, 1))] * (ROUNDS // 2)

    def bad_rounds(self):
        return [
            (self.round(rewards=np.nan), mlr.Code.NONFINITE_FEEDBACK),
            (self.round(rewards=[0, 0, 1.01, 0, 0, 0]), mlr.Code.REWARD_OUT_OF_RANGE),
            (self.round(rewards=[0, 0, 1, -0.01, 0, 0]), mlr.Code.REWARD_OUT_OF_RANGE),
            (self.round(actions=(1, 1, 1, 1, 0, 2)), mlr.Code.INVALID_EPISODE),
            (self.round(states=(0, 1, 1, 2, 2, 1, -1)), mlr.Code.INVALID_EPISODE),
            (self.round(states=(3, 1, 1, 2, 2, 1, 0)), mlr.Code.INVALID_EPISODE),
            (self.round(active=[1, 1, 0, 1, 1, 1]), mlr.Code.INVALID_EPISODE),
            (self.round(active=[1, 1, 1, 0, 0, 0]), mlr.Code.INCONSISTENT_ENDING),
            (self.round(table=np.full(self.scores_shape, 0.4)), mlr.Code.INVALID_POLICY),
            (self.round(values=np.full((7, 3), np.nan)), mlr.Code.INVALID_POLICY),
        ]


def problem_for(agent):
    return Episodic() if agent.accepts[0] == "episode" else Bandit(agent.accepts[0], agent.told_variances)
