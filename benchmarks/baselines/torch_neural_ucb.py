"""NeuralUCB with one hidden ReLU layer and a diagonal V in PyTorch, batched over seeds.

Widths use the layer-wise form, gradients are written out, and training uses the fused Adam.
"""

from typing import Any

import torch

from benchmarks.baselines.torch_bandits import RewardBandit, pick


def _start(seeds: int, dim: int, width: int) -> list[torch.Tensor]:
    """The first layer with its bias as a last row, the output weights, and their bias."""
    half = torch.randn(seeds, width // 2, 1) / width**0.5
    first = (torch.randn(seeds, dim + 1, width // 2) * (2 / dim) ** 0.5).repeat(1, 1, 2)
    first[:, -1] = 0
    return [first, torch.cat([half, -half], 1), torch.zeros(seeds, 1, 1)]


@torch.no_grad()
def play(agent: Any, dim: int, arms: int, rounds: int, seeds: int) -> torch.Tensor:
    """The regrets on `NonlinearBandit(dim, arms)`."""
    env, model = RewardBandit(seeds, dim, arms, linear=False), agent.model
    (width,) = model.network.widths
    initial = _start(seeds, dim, width)
    first, last, bias = params = [value.clone() for value in initial]
    optimiser = torch.optim.Adam(params, lr=model.learning_rate, fused=True)
    inputs, rewards = torch.zeros(seeds, rounds, dim + 1), torch.zeros(seeds, rounds, 1)
    features, seed_index = torch.ones(seeds, arms, dim + 1), torch.arange(seeds)[:, None]

    def forward(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The outputs, and the squares of what each layer's gradient is made of."""
        hidden = torch.bmm(x, first).relu_()
        return torch.baddbmm(bias, hidden, last), x * x, hidden.sign().mul_(last.mT**2), hidden * hidden

    typical = torch.randint(2, (seeds, 16, dim + 1)) * 2.0 - 1
    typical[:, :, -1] = 1
    _, below, signals, above = forward(typical)
    prior = agent.ridge * (below.sum(2) * signals.sum(2) + above.sum(2) + 1).mean(1)[:, None, None]
    first_diagonal, last_diagonal = prior.repeat(1, dim + 1, width), prior.repeat(1, width, 1)

    for step in range(rounds):
        torch.mul(env.observe(), dim**0.5, out=features[:, :, :-1])
        outputs, below, signals, above = forward(features)
        variances = torch.bmm(below, first_diagonal.reciprocal()).mul_(signals).sum(2, keepdim=True)
        variances.baddbmm_(above, last_diagonal.reciprocal()).add_(1 / (prior + step))
        actions = torch.add(outputs, variances.sqrt_(), alpha=agent.bonus).argmax(1)[:, 0]

        if step % model.refit_every == 0 and step > 0:
            for rows in torch.randint(step, (model.steps, seeds, model.batch)):
                x = inputs[seed_index, rows]
                hidden = torch.bmm(x, first).relu_()
                errors = (
                    torch.baddbmm(bias, hidden, last).sub_(rewards[seed_index, rows]).mul_(2 / model.batch)
                )
                gradients = (
                    torch.bmm((x * errors).mT, hidden.sign()).mul_(last.mT),
                    torch.bmm(hidden.mT, errors),
                    errors.sum(1, True),
                )
                for param, gradient, start in zip(params, gradients, initial, strict=True):
                    param.grad = gradient.add_(param - start, alpha=2 * agent.ridge / step)
                optimiser.step()
        inputs[:, step], rewards[:, step, 0] = pick(features, actions), env.respond(actions)
        first_diagonal.addcmul_(pick(below, actions)[:, :, None], pick(signals, actions)[:, None])
        last_diagonal += pick(above, actions)[:, :, None]
    return env.regret
