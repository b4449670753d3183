"""Ports to Numba of what it refuses in examples/plain. Each replaces the function of its name.

They keep the array expressions that Numba takes, and have loops where it lacks an operation.
"""

import numpy as np
from numba import prange

from examples.plain.fields import LINKS, WEIGHTS

_LINKS, _WEIGHTS = np.array(LINKS), np.array(WEIGHTS)


def rolled(a, down, right):
    rows, columns = a.shape
    down, right, out = down % rows, right % columns, np.empty_like(a)
    for i in prange(rows):
        to, row = out[(i + down) % rows], a[i]
        for j in range(columns - right):
            to[j + right] = row[j]
        for j in range(right):
            to[j] = row[columns - right + j]
    return out


def lattice_boltzmann(f, steps, relaxation):
    for _ in range(steps):
        density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8]
        ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density
        uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density
        energy = 1.5 * (ux**2 + uy**2)
        for k in range(9):
            dy, dx = _LINKS[k, 0], _LINKS[k, 1]
            along = 3 * (dx * ux + dy * uy)
            settled = _WEIGHTS[k] * density * (1 + along + 0.5 * along**2 - energy)
            f[k] = rolled(f[k] + relaxation * (settled - f[k]), dy, dx)
    return f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8]


def life(board, generations):
    for _ in range(generations):
        column = board + rolled(board, 1, 0) + rolled(board, -1, 0)
        block = column + rolled(column, 0, 1) + rolled(column, 0, -1)
        board = ((block == 3) | ((block == 4) & (board == 1))).astype(np.uint8)
    return board


def k_means(points, centres, rounds):
    centres, labels = centres.copy(), np.empty(len(points), np.int64)
    for _ in range(rounds):
        for i in prange(len(points)):
            least = np.inf
            for k in range(len(centres)):
                distance = 0.0
                for j in range(points.shape[1]):
                    distance += (points[i, j] - centres[k, j]) ** 2
                if distance < least:
                    least, labels[i] = distance, k
        for k in range(len(centres)):
            members = points[labels == k]
            if len(members):
                centres[k] = members.sum(axis=0) / len(members)
    return centres, labels


def logistic_regression(features, labels, epochs, rate=0.5):
    centred = features - features.sum(axis=0) / len(features)
    x = centred / np.sqrt((centred**2).sum(axis=0) / len(features))
    weights, bias = np.zeros(x.shape[1]), 0.0
    for _ in range(epochs):
        error = 1 / (1 + np.exp(-(x @ weights + bias))) - labels
        weights = weights - rate * (x.T @ error) / len(x)
        bias -= rate * error.mean()
    return weights, bias


def softmax(scores):
    out = np.empty_like(scores)
    for i in prange(len(scores)):
        powers = np.exp(scores[i] - scores[i].max())
        out[i] = powers / powers.sum()
    return out


def attention(queries, keys, values):
    out, scale = np.empty_like(values), np.float32(queries.shape[-1] ** 0.5)
    for head in range(len(queries)):
        scores = queries[head] @ keys[head].T / scale
        for i in prange(len(scores)):
            scores[i, i + 1 :] = -np.inf
        out[head] = softmax(scores) @ values[head]
    return out


def convolution(images, filters):
    size, (count, _, _, channels) = len(filters), images.shape
    rows, columns = images.shape[1] - size + 1, images.shape[2] - size + 1
    out = np.zeros((count * rows * columns, filters.shape[3]), images.dtype)
    for i in range(size):
        for j in range(size):
            window = images[:, i : i + rows, j : j + columns].copy()
            out += window.reshape(-1, channels) @ filters[i, j]
    return out.reshape(count, rows, columns, -1)


def pooled(x):
    upper = np.maximum(x[:, ::2, ::2], x[:, ::2, 1::2])
    return np.maximum(upper, np.maximum(x[:, 1::2, ::2], x[:, 1::2, 1::2]))


def digit_classifier(images, first, second, dense, bias):
    x = pooled(np.maximum(convolution(images, first), np.float32(0)))
    x = pooled(np.maximum(convolution(x, second), np.float32(0)))
    return softmax(x.reshape(len(x), -1) @ dense + bias)


def gravity(position, mass, softening):
    """Parallel Numba cannot broadcast, so this takes a row at a time."""
    out, (x, y, z) = np.empty_like(position), position.T.copy()
    for i in prange(len(position)):
        dx, dy, dz = x - x[i], y - y[i], z - z[i]
        squared = dx**2 + dy**2 + dz**2 + softening**2
        pull = mass / (squared * np.sqrt(squared))
        out[i, 0], out[i, 1], out[i, 2] = (dx * pull).sum(), (dy * pull).sum(), (dz * pull).sum()
    return out


def n_body(position, velocity, mass, dt, steps, softening=0.05):
    for _ in range(steps):
        velocity = velocity + dt * gravity(position, mass, softening)
        position = position + dt * velocity
    return position, velocity


def mandelbrot(width, height, limit):
    c = np.empty((height, width), np.complex128)
    for i, y in enumerate(np.linspace(-1.2, 1.2, height)):
        c[i] = np.linspace(-2, 0.6, width) + 1j * y
    z, steps = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for n in range(limit):
        for i in prange(height):
            for j in range(width):
                if z[i, j].real ** 2 + z[i, j].imag ** 2 < 4:
                    steps[i, j] = n
                    z[i, j] = z[i, j] * z[i, j] + c[i, j]
    return steps


def east(f):
    return rolled(f, 0, -1)[1:-1]


def west(f):
    return rolled(f, 0, 1)[1:-1]


def viterbi(scores, moves):
    best, back = scores[0].copy(), np.zeros(scores.shape, np.int64)
    for t in range(1, len(scores)):
        most = np.full(len(best), -np.inf)
        for a in range(len(best)):
            for b in range(len(best)):
                if best[a] + moves[a, b] > most[b]:
                    most[b], back[t, b] = best[a] + moves[a, b], a
        best = most + scores[t]
    path = np.empty(len(scores), np.int64)
    path[-1] = best.argmax()
    for t in range(len(scores) - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


def ring_means(image, radius, rings):
    image, radius = image.ravel(), radius.ravel()
    width, means = radius.max() / rings, np.empty(rings)
    for k in prange(rings):
        means[k] = image[(radius >= k * width) & (radius < (k + 1) * width)].mean()
    return means


def train(x, y, first, second, batch, rate=0.01):
    rate, zero = np.float32(rate), np.float32(0)
    for number in range(len(x) // batch):
        inputs = x[number * batch : (number + 1) * batch]
        hidden = np.maximum(inputs @ first, zero)
        error = (hidden @ second - y[number * batch : (number + 1) * batch]) / np.float32(batch)
        blame = (error @ second.T) * (hidden > 0)
        second -= hidden.T @ (rate * error)
        first -= inputs.T @ (rate * blame)


def covariance(samples):
    """Numba's products want their operands contiguous."""
    count, features = samples.shape
    a = (samples - samples.sum(axis=0) / count).T.copy()
    matrix = np.empty((features, features))
    for i in range(features):
        matrix[i:, i] = matrix[i, i:] = a[i:] @ a[i] / (count - 1)
    return matrix
