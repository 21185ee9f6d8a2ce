"""Curves over rounds."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from mlr_jax.core.errors import InputError
from mlr_jax.report.comparison import with_metric
from mlr_jax.report.intervals import mean_and_half_width
from mlr_jax.sweep.trial import Trial

_LINE_STYLES = ("-", "--", ":", "-.")
# An agent this many times worse than the median one would flatten all the others on a linear axis.
_LOG_AXIS_RATIO = 10
_MAX_POINTS = 2000
_VALUES_AT_ONCE = 2**22


class _NotebookFigure(Figure):
    """A figure that needs no pyplot state, and that a notebook still shows."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def plot_curves(trials: Sequence[Trial], metric: str, ax: Any = None) -> Figure:
    shown = with_metric(trials, metric)
    envs = list(dict.fromkeys(trial.env for trial in shown))
    if ax is not None and len(envs) > 1:
        raise InputError(f"one axis cannot show {len(envs)} environments; leave out ax")

    if ax is None:
        columns = min(len(envs), 2)
        rows = math.ceil(len(envs) / columns)
        legend_height = 0.2 * len(shown) / len(envs)
        figure: Figure = _NotebookFigure((7 * columns, (4 + legend_height) * rows), layout="constrained")
        panels = [figure.add_subplot(rows, columns, at + 1) for at in range(len(envs))]
    else:
        figure, panels = ax.figure, [ax]
    for env, panel in zip(envs, panels, strict=True):
        _draw_panel(panel, [trial for trial in shown if trial.env == env], metric)
    return figure


def _curve(trial: Trial, metric: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rounds, means and half-widths, worked out in blocks so that a large sweep is never copied whole."""
    records = trial.recorded.size
    shown = np.linspace(0, records - 1, min(records, _MAX_POINTS)).round().astype(int)
    blocks = np.array_split(shown, math.ceil(shown.size * trial.status.size / _VALUES_AT_ONCE))
    parts = [mean_and_half_width(trial.metrics[metric][np.ix_(~trial.failed, block)]) for block in blocks]
    mean, half_width = map(np.concatenate, zip(*parts, strict=True))
    return trial.recorded[shown], mean, half_width


def _draw_panel(panel: Any, trials: Sequence[Trial], metric: str) -> None:
    lines, labels, finals = [], [], []
    for at, trial in enumerate(trials):
        rounds, mean, half_width = _curve(trial, metric)
        colour, style = colormaps["tab10"](at % 10), _LINE_STYLES[at // 10 % len(_LINE_STYLES)]
        lines += panel.plot(rounds, mean, color=colour, linestyle=style)
        panel.fill_between(rounds, mean - half_width, mean + half_width, color=colour, alpha=0.2, lw=0)
        failures = f" [{trial.failed.sum()} failed seeds left out]" if trial.failed.any() else ""
        labels.append(textwrap.fill(trial.agent + failures, 90))
        finals.append(mean[-1])

    finals = sorted(filter(math.isfinite, finals))
    if finals and finals[0] > 0 and finals[-1] > _LOG_AXIS_RATIO * finals[(len(finals) - 1) // 2]:
        panel.set_yscale("log")
        panel.set_ylim(bottom=finals[0] / 10)
    # Names come from users, so dollar signs in them must not be read as mathematics.
    panel.set_title(textwrap.fill(trials[0].env, 80), fontsize="medium", parse_math=False)
    panel.set_xlabel("round")
    panel.set_ylabel(
        f"cumulative {metric}\n(mean and 95% interval, {trials[0].status.size} seeds)", parse_math=False
    )
    panel.grid(alpha=0.3)
    legend = panel.legend(
        lines, labels, loc="upper left", bbox_to_anchor=(0, -0.14), fontsize="small", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
