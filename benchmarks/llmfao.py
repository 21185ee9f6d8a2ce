"""Reward models on human comparisons of language models' answers.

The data is LLMFAO (CC BY 4.0): comparisons collected by Dmitry Ustalov from 124 crowd workers, of answers
from the llmonitor.com team's Crowdsourced LLM Benchmark.
"""

import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mlr_jax as mlr
from benchmarks.tables import print_table
from mlr_jax.report.intervals import mean_and_half_width

FILES = ("llmfao_comparisons.csv", "llmfao_responses.csv")
FOLDS = 4


class Judgments(NamedTuple):
    """`pairs` are rows of the answers' features. A pair is judged several times."""

    pairs: np.ndarray
    outcomes: np.ndarray
    prompts: np.ndarray

    def where(self, chosen: np.ndarray) -> "Judgments":
        return Judgments(*(column[chosen] for column in self))

    def on(self, features: np.ndarray) -> tuple[np.ndarray, ...]:
        return *features[self.pairs.T], self.outcomes


def hashed_features(text: str, dim: int) -> np.ndarray:
    """Signed hashes of the words, the pairs of words and the length's octave, as a unit vector."""
    words = re.findall(r"\w+|[^\w\s]", text.lower())
    terms = {*words, *map(" ".join, itertools.pairwise(words))}
    features = np.zeros(dim)
    # The length counts as much as all the words together.
    weights = dict.fromkeys(terms, max(1, len(terms)) ** -0.5) | {f"\0{len(words).bit_length()}": 1.0}
    for term, weight in weights.items():
        code = zlib.crc32(term.encode())
        features[code // 2 % dim] += weight if code % 2 else -weight
    return features / np.linalg.norm(features)


def load(data: Path, dim: int) -> tuple[Judgments, dict[str, np.ndarray]]:
    comparisons, answers = (pd.read_csv(data / name, keep_default_na=False) for name in FILES)
    row_of = {key: row for row, key in enumerate(zip(answers["prompt"], answers["model"], strict=True))}
    sides = comparisons[["prompt", "model_x", "model_y"]].to_numpy()
    pairs = np.array([(row_of[prompt, left], row_of[prompt, right]) for prompt, left, right in sides])
    outcomes = np.array([{"left": 1, "tie": 0.5, "right": 0}[winner] for winner in comparisons["winner"]])
    features = {
        "hashed text": np.array([hashed_features(str(text), dim) for text in answers["result"]]),
        "model names (Bradley-Terry)": pd.get_dummies(answers["model"]).to_numpy(float),
    }
    return Judgments(pairs, outcomes, sides[:, 0]), features


def _splits(judgments: Judgments, folds: int, seed: int) -> Iterator[tuple[Judgments, Judgments]]:
    prompts = np.random.default_rng(seed).permutation(np.unique(judgments.prompts))
    for fold in range(folds):
        held = np.isin(judgments.prompts, prompts[fold::FOLDS])
        yield judgments.where(~held), judgments.where(held)


def _losses(chances: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return -outcomes * np.log(chances) - (1 - outcomes) * np.log1p(-chances)


def _interval(values: np.ndarray) -> str:
    return "{:+.4f} ± {:.4f}".format(*mean_and_half_width(values))


def reward_models(data: Path, quick: bool, seed: int) -> None:
    judgments, features = load(data, 16 if quick else 768)
    splits = list(_splits(judgments, 2 if quick else FOLDS, seed))
    held_out = Judgments(*map(np.concatenate, zip(*(test for _, test in splits), strict=True)))
    chances = {"constant": [np.full(len(test.pairs), train.outcomes.mean()) for train, test in splits]}
    ridges = {}
    for name, table in features.items():
        fits = [mlr.RewardModel().fit(*train.on(table), groups=train.prompts) for train, _ in splits]
        chances[name] = [
            fit.win_probability(*test.on(table)[:2]) for fit, (_, test) in zip(fits, splits, strict=True)
        ]
        ridges[name] = [fit.ridge for fit in fits]
    losses = {name: _losses(np.concatenate(parts), held_out.outcomes) for name, parts in chances.items()}

    def by_prompt(values: np.ndarray) -> np.ndarray:
        return pd.Series(values).groupby(held_out.prompts).mean().to_numpy()

    rows = [
        [name, f"{own.mean():.4f}", _interval(by_prompt(own - losses["constant"])), ridges.get(name, "")]
        for name, own in losses.items()
    ]
    header = ["features", "held-out log loss", "less the constant's, by prompt", "ridges"]
    print_table(f"{len(held_out.pairs):,} judgments, each predicted from other prompts", header, rows)
    _chosen_against_random(splits, features["hashed text"], quick, seed)


def _chosen_against_random(
    splits: list[tuple[Judgments, Judgments]], table: np.ndarray, quick: bool, seed: int
) -> None:
    """Both start from the same random pairs. Asking about a pair reveals one of its judgments, at random."""
    batch, batches, repeats = (4, 2, 1) if quick else (50, 16, 5)
    model, rng = mlr.RewardModel(ridge=1.0), np.random.default_rng(seed)
    records = []
    for (train, test), _ in itertools.product(splits, range(repeats)):
        shuffled = train.where(rng.permutation(len(train.pairs)))
        pool = shuffled.where(
            rng.permutation(np.unique(np.sort(shuffled.pairs), axis=0, return_index=True)[1])
        )
        place_of = {tuple(pair): place for place, pair in enumerate(pool.pairs)}
        places = np.arange(len(pool.pairs))
        asked = places < batch
        for done in range(1, batches + 1):
            fit = model.fit(*pool.where(asked).on(table))
            if done > 1 and done.bit_count() == 1:
                baseline = model.fit(*pool.where(places < done * batch).on(table))
                chances = [one.win_probability(*test.on(table)[:2]) for one in (fit, baseline)]
                losses = {
                    name: _losses(own, test.outcomes)
                    for name, own in zip(("chosen", "random"), chances, strict=True)
                }
                records.append(pd.DataFrame(losses | {"asked": done * batch, "prompt": test.prompts}))
            if done < batches:
                chosen = fit.choose_pairs(table, batch, candidates=pool.pairs[~asked])
                asked[[place_of[tuple(pair)] for pair in chosen]] = True
    rows = []
    for budget, judged in pd.concat(records).groupby("asked"):
        lead = (judged["chosen"] - judged["random"]).groupby(judged["prompt"].to_numpy()).mean().to_numpy()
        rows.append(
            [budget, *(f"{judged[name].mean():.4f}" for name in ("chosen", "random")), _interval(lead)]
        )
    header = ["pairs asked", "chosen", "random", "chosen less random, by prompt"]
    print_table(f"Held-out log loss at equal budgets, with ridge {model.ridge:g}", header, rows)
