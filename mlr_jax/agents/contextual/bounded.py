"""The base of the agents whose constants are in units of the reward range."""

from mlr_jax.core.agent import Agent
from mlr_jax.core.errors import InputError
from mlr_jax.core.model import Units
from mlr_jax.core.numerics import is_traced
from mlr_jax.core.registry import name_of
from mlr_jax.core.specs import BanditSpec, Spec


class BoundedAgent(Agent):
    def validate(self, spec: Spec) -> None:
        super().validate(spec)
        if isinstance(spec, BanditSpec) and not is_traced(spec) and not spec.is_bounded:
            raise InputError(f"{name_of(self)} needs a finite reward_range in the spec")


def range_units(spec: BanditSpec, centre: float = 0.5) -> Units:
    """Units in which the reward range is [-centre, 1 - centre]."""
    low, high = spec.reward_range
    return Units(low + centre * (high - low), high - low)


def unshifted_units(spec: BanditSpec) -> Units:
    """Units in which the range has length 1, and a mean that is linear with no intercept stays so."""
    return range_units(spec)._replace(offset=0.0)
