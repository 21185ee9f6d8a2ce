"""NeuralUCB with one hidden ReLU layer and a diagonal V in PyTorch, for one seed.

It needs the `bench` extra. Widths use the layer-wise form, and training uses the fused Adam.
"""

from typing import Any

import numpy as np
import torch

import mlr_jax as mlr


@torch.no_grad()
def _start(dim: int, width: int) -> list[torch.Tensor]:
    half = torch.randn(width // 2) * (4 / width) ** 0.5 / 2
    first = (torch.randn(dim, width // 2) * (2 / dim) ** 0.5).repeat(1, 2)
    return [first, torch.zeros(width), torch.cat([half, -half]), torch.zeros(1)]


def play(agent: mlr.LinUCB, dim: int, arms: int, rounds: int, seed: int) -> float:
    """The regret on `NonlinearBandit(dim, arms)`."""
    model: Any = agent.model
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    theta = torch.nn.functional.normalize(torch.randn(dim), dim=0)

    (width,) = model.network.widths
    initial = _start(dim, width)
    params = [value.clone().requires_grad_() for value in initial]
    first, first_bias, last, last_bias = (value.detach() for value in params)
    optimiser = torch.optim.Adam(params, lr=model.learning_rate, fused=True)
    inputs, rewards = torch.zeros(rounds, dim), torch.zeros(rounds)

    def forward(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The outputs, and the squares of what each layer's gradient is made of."""
        hidden = torch.addmm(first_bias, x, first).relu_()
        ones = torch.ones(len(x), 1)
        squares = torch.cat([x, ones], 1) ** 2, (hidden > 0) * last**2, torch.cat([hidden, ones], 1) ** 2
        return torch.addmv(last_bias, hidden, last), *squares

    _, below, signals, above = forward(torch.randint(2, (16, dim)) * 2.0 - 1)
    norm = float((below.sum(1) * signals.sum(1) + above.sum(1)).mean())
    first_diagonal = torch.full((dim + 1, width), agent.ridge * norm)
    last_diagonal = torch.full((width + 1,), agent.ridge * norm)

    regret = 0.0
    for step in range(rounds):
        directions = torch.nn.functional.normalize(torch.randn(arms, dim), dim=1)
        means, features = (0.25 + 0.5 * (directions @ theta) ** 2).tolist(), directions * dim**0.5
        outputs, below, signals, above = forward(features)
        variances = (below @ first_diagonal.reciprocal() * signals).sum(
            1
        ) + above @ last_diagonal.reciprocal()
        action = int(torch.add(outputs, variances.sqrt_(), alpha=agent.bonus).argmax())
        regret += max(means) - means[action]

        if step % model.refit_every == 0 and step > 0:
            for rows in torch.randint(step, (model.steps, model.batch)):
                hidden = torch.addmm(params[1], inputs[rows], params[0]).relu_()
                loss = torch.nn.functional.mse_loss(torch.addmv(params[3], hidden, params[2]), rewards[rows])
                for param, gradient, start in zip(
                    params, torch.autograd.grad(loss, params), initial, strict=True
                ):
                    param.grad = gradient.add_(param.detach() - start, alpha=2 * agent.ridge / step)
                optimiser.step()
        inputs[step], rewards[step] = features[action], means[action] + (0.1 if rng.random() < 0.5 else -0.1)
        first_diagonal.addr_(below[action], signals[action])
        last_diagonal += above[action]
    return regret
