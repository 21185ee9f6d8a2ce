"""Fast seed sweeps of variance-adaptive bandit algorithms, in JAX."""

from importlib.metadata import version

from mlr_jax import kernels
from mlr_jax.agents.contextual.thompson import LinTS
from mlr_jax.agents.contextual.ucb import LinUCB
from mlr_jax.agents.contextual.ucb_mlr import UCBMLR
from mlr_jax.agents.uniform import Uniform
from mlr_jax.core.agent import Agent, AgentState
from mlr_jax.core.config import choice, flag, part, real, size, static
from mlr_jax.core.environment import Environment, Scene
from mlr_jax.core.episodes import Episode, MDPSpec, Policy
from mlr_jax.core.errors import FailedSeedsWarning, InputError, StepError
from mlr_jax.core.expressions import grid, parse, to_expression
from mlr_jax.core.model import Complexity, Estimate, Model
from mlr_jax.core.observations import Arms, Context, Decision, Point, Sample
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, Status, check
from mlr_jax.envs.linear_bandit import LinearBandit
from mlr_jax.envs.table_bandit import TableBandit
from mlr_jax.experiment import run
from mlr_jax.models.linear import Linear
from mlr_jax.report.result import Result
from mlr_jax.report.storage import load
from mlr_jax.sweep.rounds import Round, replay
from mlr_jax.sweep.trial import Trial

__version__ = version("mlr-jax")

__all__ = [
    "UCBMLR",
    "Agent",
    "AgentState",
    "Arms",
    "BanditSpec",
    "Code",
    "Complexity",
    "Context",
    "Decision",
    "Environment",
    "Episode",
    "Estimate",
    "FailedSeedsWarning",
    "InputError",
    "LinTS",
    "LinUCB",
    "Linear",
    "LinearBandit",
    "MDPSpec",
    "Model",
    "Point",
    "Policy",
    "Result",
    "Round",
    "Sample",
    "Scene",
    "Status",
    "StepError",
    "TableBandit",
    "Trial",
    "Uniform",
    "check",
    "choice",
    "flag",
    "grid",
    "kernels",
    "load",
    "parse",
    "part",
    "real",
    "register",
    "replay",
    "run",
    "size",
    "static",
    "to_expression",
]
