"""`NDBUCB.paper(widths="diagonal")` in PyTorch, batched over seeds.

Like the library it drops self-duels and never forms a gradient for V, and training uses the fused Adam.
"""

import itertools
from typing import Any

import torch

from benchmarks.baselines.torch_bandits import pick


def _start(seeds: int, sizes: list[int]) -> list[torch.Tensor]:
    """Each layer's weights and bias, initialised as in `mlr.MLP`."""
    weights = [torch.randn(seeds, *shape) * (2 / shape[0]) ** 0.5 for shape in itertools.pairwise(sizes)]
    half = sizes[-2] // 2
    weights[-2] = weights[-2][:, :, :half].repeat(1, 1, 2)
    weights[-1] = torch.cat([weights[-1][:, :half], -weights[-1][:, :half]], 1) / 2**0.5
    return [part.requires_grad_() for layer in weights for part in (layer, torch.zeros_like(layer[:, :1]))]


def _forward(params: list[torch.Tensor], x: torch.Tensor) -> list[torch.Tensor]:
    """Each layer's input, and then the outputs."""
    layers = [x]
    for at in range(0, len(params) - 2, 2):
        layers.append(torch.baddbmm(params[at + 1], layers[-1], params[at]).relu_())
    return [*layers, torch.baddbmm(params[-1], layers[-1], params[-2])]


def _linearise(params: list[torch.Tensor], x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The outputs, and all layers' inputs and back-propagated signals side by side."""
    *layers, outputs = _forward(params, x)
    ones = torch.ones_like(outputs)
    signals = [ones]
    for at in range(len(layers) - 1, 0, -1):
        signals.insert(0, torch.bmm(signals[0], params[2 * at].mT) * layers[at].sign())
    inputs = [part for layer in layers for part in (layer, ones)]
    return outputs[:, :, 0], torch.cat(inputs, 2), torch.cat(signals, 2)


def _squared_gaps(inputs: torch.Tensor, signals: torch.Tensor, used: torch.Tensor) -> torch.Tensor:
    """The sum of (a x b - c x d)^2 over the used pairs of rows, each of which is three outer products."""
    (a, c), (b, d) = ((side[:, ::2] * used, side[:, 1::2] * used) for side in (inputs, signals))
    return torch.bmm(torch.cat([a * a, c * c, -2 * a * c], 1).mT, torch.cat([b * b, d * d, b * d], 1))


def play(agent: Any, dim: int, arms: int, rounds: int, seeds: int) -> torch.Tensor:
    """The average regrets on `DuelingBandit(dim, arms)`."""
    model, seed_index = agent.model, torch.arange(seeds)
    theta, sizes = 2 * torch.rand(seeds, dim, 1) - 1, [dim, *model.network.widths, 1]
    params = _start(seeds, sizes)
    frozen = [param.detach() for param in params]
    optimiser = torch.optim.Adam(params, lr=model.learning_rate, fused=True)
    # One block-diagonal matrix holds every layer's part of V, so that a round needs few calls.
    layout = torch.block_diag(*(torch.ones(rows + 1, columns) for rows, columns in itertools.pairwise(sizes)))
    diagonal = torch.full((seeds, *layout.shape), agent.ridge)
    pairs, outcomes = torch.zeros(seeds, rounds, 2, dim), torch.zeros(seeds, rounds)
    counts, regret = torch.zeros(seeds, dtype=torch.long), torch.zeros(seeds)

    for step in range(1, rounds + 1):
        features = 2 * torch.rand(seeds, arms, dim) - 1
        utilities = 10 * torch.bmm(features, theta)[:, :, 0] ** 2
        outputs, inputs, signals = _linearise(frozen, features)
        first = outputs.argmax(1)
        left, right = (
            torch.cat([side * side, side * pick(side, first)[:, None]], 1) for side in (inputs, signals)
        )
        own, shared = torch.bmm(left, layout / diagonal).mul_(right).sum(2).chunk(2, 1)
        widths = (own + pick(own, first)[:, None]).sub_(shared, alpha=2).clamp_(min=0).sqrt_()
        second = torch.add(outputs, widths, alpha=agent.bonus * agent.ridge**0.5).argmax(1)

        duel, useful = (seed_index[:, None], torch.stack([first, second], 1)), first != second
        both = utilities[duel]
        regret += utilities.amax(1) - both.mean(1)
        pairs[seed_index, counts] = features[duel]
        outcomes[seed_index, counts] = torch.bernoulli(torch.sigmoid(both[:, 0] - both[:, 1]))
        counts += useful
        diagonal += _squared_gaps(inputs[duel], signals[duel], useful[:, None, None])
        if step % model.refit_every == 0 and (most := int(counts.max())):
            points, used = pairs[:, :most].reshape(seeds, -1, dim), torch.arange(most) < counts[:, None]
            share = 1 / counts.clamp(min=1)[:, None]
            weights, decay = used * share, 2 * agent.ridge * share[:, :, None]
            for _ in range(model.steps):
                both = _forward(params, points)[-1].view(seeds, -1, 2)
                loss = torch.nn.functional.binary_cross_entropy_with_logits(
                    both[:, :, 0] - both[:, :, 1], outcomes[:, :most], weights, reduction="sum"
                )
                for param, value, gradient in zip(
                    params, frozen, torch.autograd.grad(loss, params), strict=True
                ):
                    param.grad = gradient.addcmul_(value, decay)
                optimiser.step()
            _, inputs, signals = _linearise(frozen, points)
            diagonal = _squared_gaps(inputs, signals, used[:, :, None]).clamp_(min=0).add_(agent.ridge)
    return regret
