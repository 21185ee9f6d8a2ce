"""The public names. Importing them also registers every class for expressions."""

from importlib.metadata import version

import mlr_jax.kernels as kernels
from mlr_jax.agents.binary.glm import GLMTS, GLMUCB
from mlr_jax.agents.binary.ncbf import NCBFTS, NCBFUCB
from mlr_jax.agents.contextual.adaptive_ucb import AdaptiveUCB
from mlr_jax.agents.contextual.dist_ucb import DistUCB
from mlr_jax.agents.contextual.neural import NeuralTS, NeuralUCB
from mlr_jax.agents.contextual.save import SAVE
from mlr_jax.agents.contextual.square_cb import SquareCB
from mlr_jax.agents.contextual.thompson import LinTS
from mlr_jax.agents.contextual.ucb import LinUCB
from mlr_jax.agents.contextual.ucb_mlr import UCBMLR
from mlr_jax.agents.contextual.weighted_oful import WeightedOFUL
from mlr_jax.agents.dueling.colstim import CoLSTIM
from mlr_jax.agents.dueling.lindb import LinDBTS, LinDBUCB
from mlr_jax.agents.dueling.maxinp import MaxInP
from mlr_jax.agents.dueling.ndb import NDBTS, NDBUCB
from mlr_jax.agents.episodic.adaptive_vtr import AdaptiveVTR
from mlr_jax.agents.episodic.ml_vtr import MLVTR
from mlr_jax.agents.episodic.ombrl import OMBRL
from mlr_jax.agents.episodic.opo import OPO, GreedyPlanner
from mlr_jax.agents.episodic.psrl import PSRL
from mlr_jax.agents.episodic.ucbvi import UCBVI
from mlr_jax.agents.episodic.ucrl_ave import UCRLAVE
from mlr_jax.agents.episodic.ucrl_vtr import UCRLVTR
from mlr_jax.agents.episodic.ucrl_wvtr import UCRLWVTR
from mlr_jax.agents.uniform import Uniform
from mlr_jax.core.agent import Agent, AgentState
from mlr_jax.core.config import choice, flag, function, part, real, size, static
from mlr_jax.core.environment import Environment, Scene
from mlr_jax.core.episodes import Episode, Policy
from mlr_jax.core.errors import CheckpointWarning, FailedSeedsWarning, InputError, StepError
from mlr_jax.core.expressions import grid, parse, to_expression
from mlr_jax.core.grids import Box
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Complexity, Estimate, Model, Units
from mlr_jax.core.observations import Arms, Context, Decision, Point, Sample
from mlr_jax.core.rankings import RankingSpec
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, Status, check
from mlr_jax.envs.dueling_table import DuelingTable
from mlr_jax.envs.episodic.adversarial_mdp import AdversarialMDP
from mlr_jax.envs.episodic.adversaries import Adversary, Drifting, Reacting, Switching
from mlr_jax.envs.episodic.base import EpisodicEnvironment, Tables
from mlr_jax.envs.episodic.continuous_tasks import ContinuousLock, ContinuousRiver, Navigation
from mlr_jax.envs.episodic.finite_mdp import FiniteMDP
from mlr_jax.envs.episodic.hard_mixture import HardMixtureMDP
from mlr_jax.envs.episodic.random_mixture import RandomMixtureMDP
from mlr_jax.envs.episodic.river_swim import RiverSwim
from mlr_jax.envs.episodic.wide_tree import WideTree
from mlr_jax.envs.function_bandit import FunctionBandit
from mlr_jax.envs.linear_bandit import LinearBandit
from mlr_jax.envs.nonlinear_bandit import NonlinearBandit
from mlr_jax.envs.table_bandit import TableBandit
from mlr_jax.envs.utility_bandits import BinaryBandit, DuelingBandit, RankingBandit
from mlr_jax.experiments.files import read_experiments
from mlr_jax.experiments.replay import replay
from mlr_jax.experiments.run import run
from mlr_jax.models.dimensions import effective_dimension, eluder_dimension
from mlr_jax.models.features import FeatureModel
from mlr_jax.models.finite import Finite
from mlr_jax.models.kernel import Kernel
from mlr_jax.models.linear import Linear
from mlr_jax.models.networks import MLP, SineNetwork
from mlr_jax.models.neural import Neural
from mlr_jax.models.ntk import NTK
from mlr_jax.models.oracle import Oracle
from mlr_jax.report.result import Result
from mlr_jax.report.storage import load
from mlr_jax.rlhf.reward_model import RewardModel
from mlr_jax.rlhf.rewards import Rewards
from mlr_jax.sweep.problem import Log
from mlr_jax.sweep.rounds import Round
from mlr_jax.sweep.states import load_state, save_state
from mlr_jax.sweep.trial import Trial
from mlr_jax.transitions.linear import Tabular
from mlr_jax.transitions.softmax import Softmax

__version__ = version("mlr-jax")

__all__ = [
    "GLMTS",
    "GLMUCB",
    "MLP",
    "MLVTR",
    "NCBFTS",
    "NCBFUCB",
    "NDBTS",
    "NDBUCB",
    "NTK",
    "OMBRL",
    "OPO",
    "PSRL",
    "SAVE",
    "UCBMLR",
    "UCBVI",
    "UCRLAVE",
    "UCRLVTR",
    "UCRLWVTR",
    "AdaptiveUCB",
    "AdaptiveVTR",
    "AdversarialMDP",
    "Adversary",
    "Agent",
    "AgentState",
    "Arms",
    "BanditSpec",
    "BinaryBandit",
    "Box",
    "CheckpointWarning",
    "CoLSTIM",
    "Code",
    "Complexity",
    "Context",
    "ContinuousLock",
    "ContinuousRiver",
    "Decision",
    "DistUCB",
    "Drifting",
    "DuelingBandit",
    "DuelingTable",
    "Environment",
    "Episode",
    "EpisodicEnvironment",
    "Estimate",
    "FailedSeedsWarning",
    "FeatureModel",
    "Finite",
    "FiniteMDP",
    "FunctionBandit",
    "GreedyPlanner",
    "HardMixtureMDP",
    "InputError",
    "Kernel",
    "LinDBTS",
    "LinDBUCB",
    "LinTS",
    "LinUCB",
    "Linear",
    "LinearBandit",
    "Log",
    "MDPSpec",
    "MaxInP",
    "Model",
    "Navigation",
    "Neural",
    "NeuralTS",
    "NeuralUCB",
    "NonlinearBandit",
    "Oracle",
    "Point",
    "Policy",
    "RandomMixtureMDP",
    "RankingBandit",
    "RankingSpec",
    "Reacting",
    "Result",
    "RewardModel",
    "Rewards",
    "RiverSwim",
    "Round",
    "Sample",
    "Scene",
    "SineNetwork",
    "Softmax",
    "SquareCB",
    "Status",
    "StepError",
    "Switching",
    "TableBandit",
    "Tables",
    "Tabular",
    "Trial",
    "Uniform",
    "Units",
    "WeightedOFUL",
    "WideTree",
    "check",
    "choice",
    "effective_dimension",
    "eluder_dimension",
    "flag",
    "function",
    "grid",
    "kernels",
    "load",
    "load_state",
    "parse",
    "part",
    "read_experiments",
    "real",
    "register",
    "replay",
    "run",
    "save_state",
    "size",
    "static",
    "to_expression",
]
