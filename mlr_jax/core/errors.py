"""The library's exceptions."""


class InputError(ValueError):
    """A mistake in the caller's arguments or data. The message is one line that names the cause."""


class StepError(ValueError):
    """Raised by `check` when an agent has refused a step."""


class FailedSeedsWarning(RuntimeWarning):
    """Some seeds of a sweep refused a step, so averages leave them out."""


class CheckpointWarning(RuntimeWarning):
    """A sweep resumes, but a part of what it had stored cannot be used or checked."""
