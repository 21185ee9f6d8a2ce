"""The dueling and binary-feedback rules in plain float64 NumPy, written from their papers."""

import itertools

import numpy as np
from scipy import optimize, special


def network(params, x):
    """A ReLU network's output at one point, and its gradient as one vector, each bias before its kernel."""
    layers = [(np.float64(layer["kernel"]), np.float64(layer["bias"])) for layer in params["params"].values()]
    activations = [x]
    for kernel, bias in layers[:-1]:
        activations.append(np.maximum(activations[-1] @ kernel + bias, 0))
    signal, gradient = np.ones(1), []
    for (kernel, _), activation in zip(layers[::-1], activations[::-1], strict=True):
        gradient = [signal, np.outer(activation, signal).ravel(), *gradient]
        signal = kernel @ signal * (activation > 0)
    return (activations[-1] @ layers[-1][0] + layers[-1][1])[0], np.concatenate(gradient)


def norms(rows, matrix):
    """Each row's length in the inverse of the matrix."""
    return np.sqrt(np.einsum("kp,pk->k", rows, np.linalg.solve(matrix, rows.T)))


def design(rows, prior, weights=1.0):
    return prior * np.eye(rows.shape[1]) + (rows.T * weights) @ rows


def slope(gaps):
    return special.expit(gaps) * special.expit(-gaps)


def challenger_bounds(means, features, matrix, multiplier):
    """The first arm (2), and the scores of (3)."""
    first = means.argmax()
    return first, means + multiplier * norms(features - features[first], matrix)


def minimise(loss, size):
    options = {"gtol": 1e-10}
    return optimize.minimize(loss, np.zeros(size), method="BFGS", jac="3-point", options=options).x


def fit(rows, outcomes, ridge, link="logistic"):
    log_link = special.log_expit if link == "logistic" else special.log_ndtr

    def loss(theta):
        gaps = rows @ theta
        return ridge / 2 * theta @ theta - outcomes @ log_link(gaps) - (1 - outcomes) @ log_link(-gaps)

    return minimise(loss, rows.shape[1])


def plackett_luce(utilities, ranked):
    """The loss of arms that are in finishing order."""
    return sum(special.logsumexp(utilities[stage:]) - utilities[stage] for stage in range(ranked))


def ranking_design(orders, ranked, prior):
    matrix = prior * np.eye(orders.shape[-1])
    for order, stage in itertools.product(orders, range(ranked)):
        for one, other in itertools.combinations(order[stage:], 2):
            matrix += 4 / len(order[stage:]) ** 2 * np.outer(one - other, one - other)
    return matrix


def slate(means, features, matrix, multiplier, size):
    chosen, matrix = [means.argmax()], matrix.copy()
    while len(chosen) < size:
        _, scores = challenger_bounds(means, features, matrix, multiplier)
        scores[chosen] = -np.inf
        chosen.append(scores.argmax())
        difference = features[chosen[-1]] - features[chosen[0]]
        matrix += np.outer(difference, difference)
    return chosen


def max_informative_pair(means, features, matrix, eta):
    """The widest pair of candidates, and each arm's least optimistic lead."""
    widths = np.array([norms(features - x, matrix) for x in features])
    leads = (means[:, None] - means[None, :] + eta * widths).min(axis=1)
    candidates = np.flatnonzero(leads >= 0)
    return set(max(itertools.product(candidates, repeat=2), key=lambda pair: widths[pair])), leads


def effective_dimension(features, prior, pairs):
    """(4) if `pairs`, and otherwise (8), for features of shape [rounds, arms, p]."""
    rows = features.reshape(-1, features.shape[-1])
    if pairs:
        rows = np.array([one - other for arms in features for one, other in itertools.combinations(arms, 2)])
    return np.linalg.slogdet(design(rows, prior) / prior)[1]
