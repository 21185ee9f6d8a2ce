"""The synthetic bandits and LinUCB in PyTorch, batched over seeds, on its default device."""

from typing import Any

import torch
from torch.nn.functional import normalize


def pick(table: torch.Tensor, arms: torch.Tensor) -> torch.Tensor:
    """Each seed's row, from a table [seeds, arms, ...]."""
    return table[torch.arange(len(arms)), arms]


class RewardBandit:
    """`LinearBandit`, or else `NonlinearBandit`."""

    def __init__(self, seeds: int, dim: int, arms: int, linear: bool) -> None:
        self.shape, self.linear, self.regret = (seeds, arms, dim - linear), linear, torch.zeros(seeds)
        self.theta = normalize(torch.randn(seeds, dim - linear, 1), dim=1)
        self.features = torch.full((seeds, arms, dim), 0.5**0.5)

    def observe(self) -> torch.Tensor:
        draws = torch.randn(self.shape)
        scale = torch.linalg.vector_norm(draws, dim=2, keepdim=True).reciprocal_()
        alignment = (torch.bmm(draws, self.theta) * scale)[:, :, 0]
        self.means = 0.5 + 0.25 * alignment if self.linear else 0.25 + 0.5 * alignment**2
        torch.mul(draws, scale * (0.5**0.5 if self.linear else 1), out=self.features[:, :, self.linear :])
        return self.features

    def respond(self, arms: torch.Tensor) -> torch.Tensor:
        played = pick(self.means, arms)
        self.regret += self.means.amax(1) - played
        return played + torch.where(torch.rand(len(arms)) < 0.5, 0.1, -0.1)


@torch.inference_mode()
def play_linucb(agent: Any, dim: int, arms: int, rounds: int, seeds: int) -> torch.Tensor:
    """The regrets on `LinearBandit(dim, arms)`. Theta is the factor's last column, so one product does."""
    env = RewardBandit(seeds, dim, arms, linear=True)
    fit = (torch.eye(dim, dim + 1) / agent.ridge**0.5).repeat(seeds, 1, 1)
    for _ in range(rounds):
        products = torch.bmm(env.observe(), fit)
        widths = torch.linalg.vector_norm(products[:, :, :-1], dim=2)
        actions = torch.add(products[:, :, -1], widths, alpha=agent.bonus).argmax(1)
        step, variance = pick(products, actions), 1 + pick(widths, actions) ** 2
        gain = torch.bmm(fit[:, :, :-1], step[:, :-1, None])
        error = (step[:, -1] - env.respond(actions)) / variance
        step /= (variance + variance.sqrt())[:, None]
        step[:, -1] = error
        fit.addcmul_(gain, step[:, None], value=-1)
    return env.regret
