"""`NDBUCB.paper(widths="diagonal")` in PyTorch, for one seed.

It needs the `bench` extra. Like the library it drops self-duels and never forms a gradient for V, and
training uses the fused Adam.
"""

import itertools
from typing import Any

import numpy as np
import torch


def _start(sizes: list[int]) -> list[torch.Tensor]:
    """Each layer's weights and bias, initialised as in `mlr.MLP`."""
    weights = [torch.randn(rows, columns) * (2 / rows) ** 0.5 for rows, columns in itertools.pairwise(sizes)]
    half = sizes[-2] // 2
    weights[-2] = weights[-2][:, :half].repeat(1, 2)
    weights[-1] = torch.cat([weights[-1][:half], -weights[-1][:half]]) / 2**0.5
    return [part.requires_grad_() for layer in weights for part in (layer, torch.zeros(layer.shape[1]))]


def _forward(params: list[torch.Tensor], x: torch.Tensor) -> list[torch.Tensor]:
    """Each layer's input, and then the outputs."""
    layers = [x]
    for at in range(0, len(params) - 2, 2):
        layers.append(torch.addmm(params[at + 1], layers[-1], params[at]).relu_())
    return [*layers, torch.addmm(params[-1], layers[-1], params[-2])]


def _linearise(params: list[torch.Tensor], x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The outputs, and all layers' inputs and back-propagated signals side by side."""
    *layers, outputs = _forward(params, x)
    ones = torch.ones(len(x), 1)
    signals = [ones]
    for at in range(len(layers) - 1, 0, -1):
        signals.insert(0, (signals[0] @ params[2 * at].T) * (layers[at] > 0))
    inputs = [part for layer in layers for part in (layer, ones)]
    return outputs[:, 0], torch.cat(inputs, 1), torch.cat(signals, 1)


def _squares(first: torch.Tensor, second: torch.Tensor, cross: int) -> torch.Tensor:
    """(a x b - c x d)^2 is a sum of three outer products. These are their factors on one side."""
    return torch.cat([first * first, second * second, cross * first * second])


def play(agent: Any, dim: int, arms: int, rounds: int, seed: int) -> float:
    """The average regret on `DuelingBandit(dim, arms)`."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng, model = np.random.default_rng(seed), agent.model
    theta, sizes = rng.uniform(-1, 1, dim), [dim, *model.network.widths, 1]
    params = _start(sizes)
    frozen = [param.detach() for param in params]
    optimiser = torch.optim.Adam(params, lr=model.learning_rate, fused=True)
    # One block-diagonal matrix holds every layer's part of V, so that a round needs few calls.
    layout = torch.block_diag(*(torch.ones(rows + 1, columns) for rows, columns in itertools.pairwise(sizes)))
    diagonal, inverse = torch.full_like(layout, agent.ridge), layout / agent.ridge
    pairs, outcomes, count, regret = torch.zeros(rounds, 2, dim), torch.zeros(rounds), 0, 0.0

    for step in range(1, rounds + 1):
        draws = rng.uniform(-1, 1, (arms, dim))
        utilities, features = 10 * (draws @ theta) ** 2, torch.from_numpy(draws).float()
        outputs, inputs, signals = _linearise(frozen, features)
        first = int(outputs.argmax())
        own = (inputs * inputs @ inverse * signals * signals).sum(1)
        shared = (inputs * inputs[first] @ inverse * signals) @ signals[first]
        widths = (own + own[first]).sub_(shared, alpha=2).clamp_(min=0).sqrt_()
        second = int(torch.add(outputs, widths, alpha=agent.bonus * agent.ridge**0.5).argmax())
        regret += utilities.max() - (utilities[first] + utilities[second]) / 2

        if second != first:
            pairs[count, 0], pairs[count, 1] = features[first], features[second]
            outcomes[count] = float(rng.logistic() < utilities[first] - utilities[second])
            count += 1
            left = _squares(inputs[first, None], inputs[second, None], -2)
            diagonal.addmm_(left.T, _squares(signals[first, None], signals[second, None], 1))
            inverse = layout / diagonal
        if step % model.refit_every == 0 and count:
            points, labels = pairs[:count].view(-1, dim), outcomes[:count]
            optimiser.param_groups[0]["weight_decay"] = 2 * agent.ridge / count
            for _ in range(model.steps):
                both = _forward(params, points)[-1].view(-1, 2)
                loss = torch.nn.functional.binary_cross_entropy_with_logits(both[:, 0] - both[:, 1], labels)
                for param, gradient in zip(params, torch.autograd.grad(loss, params), strict=True):
                    param.grad = gradient
                optimiser.step()
            _, inputs, signals = _linearise(frozen, points)
            left, right = _squares(inputs[::2], inputs[1::2], -2), _squares(signals[::2], signals[1::2], 1)
            diagonal = (left.T @ right).clamp_(min=0).add_(agent.ridge)
            inverse = layout / diagonal
    return regret
