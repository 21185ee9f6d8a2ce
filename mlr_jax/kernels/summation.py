"""Running sums that stay accurate in float32 over millions of terms."""

from typing import NamedTuple

from jaxtyping import Array


class RunningSum(NamedTuple):
    """Kahan's compensated sum: `excess` is how far rounding has pushed `value` above the true sum."""

    value: Array
    excess: Array

    def add(self, term: Array) -> "RunningSum":
        corrected = term - self.excess
        value = self.value + corrected
        return RunningSum(value, (value - self.value) - corrected)
