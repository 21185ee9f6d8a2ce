"""What AdaptiveUCB keeps of its rewards and residuals, in units of the reward range. See docs/adaptive.md."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

_FIRST_NOISE, _FIRST_NOISE_SAMPLES = 0.016, 3
_CENTRE_SAMPLES = 16
_SHOCK_DECAY = 0.99
_SHAPE_RATE, _SHAPE_HALF_LIFE, _USUAL_KURTOSIS = 0.25, 200, 10
_MEMORY = 1e5  # a float32 mean of many more samples would stop moving


class Residuals(NamedTuple):
    samples: Array
    evidence: Array  # n: how many samples' worth of noise the residuals have shown
    variance: Array  # s^2: that of a sample of weight 1
    fourth_moment: Array
    centre: Array  # c: the mean reward so far
    shock: Array  # b: the largest recent residual of a seldom played arm
    interior: Array  # 1 once a reward was not at an end of its range

    @property
    def noise(self) -> Array:
        """S^2."""
        return self.variance + _FIRST_NOISE**2 / (1 + self.evidence / _FIRST_NOISE_SAMPLES)

    def after(
        self, reward: Array, surprise: Array, share: Array, shock: Array, interior: Array
    ) -> "Residuals":
        evidence = jnp.minimum(self.evidence + share, _MEMORY)
        return Residuals(
            self.samples + 1,
            evidence,
            self.variance + share / evidence * (surprise - self.variance),  # (2)
            self.fourth_moment + share / evidence * (surprise**2 - self.fourth_moment),
            self.centre + (reward - self.centre) / jnp.minimum(self.samples + 1 + _CENTRE_SAMPLES, _MEMORY),
            jnp.maximum(_SHOCK_DECAY * self.shock, shock),  # (4)
            jnp.where(interior, 1, self.interior),
        )

    def shape_rate(self) -> Array:
        """eta over q. Residuals that are all near 0, or mostly 0 and rarely huge, say little of the shape."""
        usual = _USUAL_KURTOSIS * self.variance**2
        tails = jnp.where(self.fourth_moment > usual, usual / self.fourth_moment, 1) ** 2
        return _SHAPE_RATE * tails * self.variance / self.noise / (1 + self.evidence / _SHAPE_HALF_LIFE)
