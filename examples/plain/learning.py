"""Clustering, regression and neural networks."""

import numpy as np

import sureloop as sl


@sl.kernel
def k_means(points, centres, rounds):
    centres = centres.copy()
    for _ in range(rounds):
        distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        labels = distances.argmin(axis=1)
        for k in range(len(centres)):
            members = points[labels == k]
            if len(members):
                centres[k] = members.mean(axis=0)
    return centres, labels


@sl.kernel
def logistic_regression(features, labels, epochs, rate=0.5):
    """Gradient descent on standardised features."""
    x = (features - features.mean(axis=0)) / features.std(axis=0)
    weights, bias = np.zeros(x.shape[1]), 0.0
    for _ in range(epochs):
        error = 1 / (1 + np.exp(-(x @ weights + bias))) - labels
        weights = weights - rate * (x.T @ error) / len(x)
        bias -= rate * error.mean()
    return weights, bias


def softmax(scores):
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


@sl.kernel
def attention(queries, keys, values):
    """Causal attention. The axes are heads, positions and features."""
    scores = queries @ keys.transpose(0, 2, 1) / queries.shape[-1] ** 0.5
    position = np.arange(queries.shape[1])
    return softmax(np.where(position[:, None] >= position, scores, -np.inf)) @ values


def convolution(images, filters):
    size = len(filters)
    rows, columns = images.shape[1] - size + 1, images.shape[2] - size + 1
    out = np.zeros((len(images), rows, columns, filters.shape[3]), images.dtype)
    for i in range(size):
        for j in range(size):
            out += images[:, i : i + rows, j : j + columns] @ filters[i, j]
    return out


def pooled(x):
    count, rows, columns, channels = x.shape
    return x.reshape(count, rows // 2, 2, columns // 2, 2, channels).max(axis=(2, 4))


@sl.kernel
def digit_classifier(images, first, second, dense, bias):
    """Two convolutions with pooling, and a dense layer. Channels come last."""
    x = pooled(np.maximum(convolution(images, first), 0))
    x = pooled(np.maximum(convolution(x, second), 0))
    return softmax(x.reshape(len(x), -1) @ dense + bias)
