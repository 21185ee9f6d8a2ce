"""Published bandit libraries, which play one seed at a time. They need the `bench` extra.

Neither has LinUCB with parameters shared among arms, so each runs the nearest rule that it has.
"""

import numpy as np


class MabwiserLinUCB:
    """mabwiser's LinUCB with one model, which scores the arms' features as a batch of contexts."""

    def __init__(self, dim: int, bonus: float, ridge: float) -> None:
        from mabwiser.mab import MAB, LearningPolicy

        self.bandit = MAB([0], LearningPolicy.LinUCB(alpha=bonus, l2_lambda=ridge))
        self.bandit.fit([0], [0.0], np.zeros((1, dim)))

    def select(self, features: np.ndarray) -> np.ndarray:
        self.features = features[0]
        return np.argmax(
            [scores[0] for scores in self.bandit.predict_expectations(self.features)], keepdims=True
        )

    def update(self, actions: np.ndarray, rewards: np.ndarray) -> None:
        self.bandit.partial_fit(np.zeros(1, int), rewards, self.features[actions])


class VowpalWabbitRegCB:
    """Vowpal Wabbit's optimistic RegCB, on features that depend on the arm."""

    def __init__(self, dim: int) -> None:
        from vowpalwabbit import Workspace

        self.workspace = Workspace("--cb_explore_adf --regcbopt --cb_min_cost -1 --cb_max_cost 0 --quiet")
        self.line = "| " + " ".join(f"{index}:%.4f" for index in range(dim))

    def select(self, features: np.ndarray) -> np.ndarray:
        self.lines = [self.line % tuple(row) for row in features[0].tolist()]
        return np.argmax(self.workspace.predict(self.lines), keepdims=True)

    def update(self, actions: np.ndarray, rewards: np.ndarray) -> None:
        self.lines[actions[0]] = f"0:{-rewards[0]:.5f}:1 {self.lines[actions[0]]}"
        self.workspace.learn(self.lines)
