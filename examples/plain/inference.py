"""Statistics, decoding, routing and training."""

import numpy as np

import sureloop as sl


@sl.kernel
def covariance(samples):
    """Half of the matrix, a row at a time, and its mirror image."""
    count, features = samples.shape
    a = samples - samples.mean(axis=0)
    matrix = np.empty((features, features))
    for i in range(features):
        matrix[i:, i] = matrix[i, i:] = a[:, i] @ a[:, i:] / (count - 1)
    return matrix


@sl.kernel
def viterbi(scores, moves):
    """The likeliest states of a hidden Markov model, from logarithms of probabilities."""
    best, back = scores[0], np.zeros(scores.shape, np.int64)
    for t in range(1, len(scores)):
        through = best[:, None] + moves
        back[t] = through.argmax(axis=0)
        best = through.max(axis=0) + scores[t]
    path = np.empty(len(scores), np.int64)
    path[-1] = best.argmax()
    for t in range(len(scores) - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


@sl.kernel
def routes(lengths):
    """The shortest path between every two places, by Floyd and Warshall."""
    for k in range(len(lengths)):
        lengths = np.minimum(lengths, lengths[:, k, None] + lengths[k])
    return lengths


@sl.kernel
def ring_means(image, radius, rings):
    """The mean brightness in each ring of a diffraction pattern."""
    width, means = radius.max() / rings, np.empty(rings)
    for k in range(rings):
        means[k] = image[(radius >= k * width) & (radius < (k + 1) * width)].mean()
    return means


@sl.kernel
def train(x, y, first, second, batch, rate=0.01):
    """One epoch of a network with a hidden layer, by backpropagation."""
    for start in range(0, len(x), batch):
        inputs = x[start : start + batch]
        hidden = np.maximum(inputs @ first, 0)
        error = (hidden @ second - y[start : start + batch]) / len(inputs)
        blame = (error @ second.T) * (hidden > 0)
        second -= rate * hidden.T @ error
        first -= rate * inputs.T @ blame
