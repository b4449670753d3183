"""The programs of examples/plain in JAX, whose arrays are immutable and whose loops are `lax`'s.

Each returns what the program returns, and then the arguments that the program changes.
"""

from functools import partial
from types import FunctionType

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import fori_loop, scan, while_loop

from examples.plain import fields, finance, learning, motion, transport

jax.config.update("jax_enable_x64", True)


def contestant(name, arguments):
    """Arrays are on the device beforehand, and the other arguments are compiled in."""
    constants = [k for k, value in enumerate(arguments) if not isinstance(value, np.ndarray)]
    placed = [jnp.array(a) if isinstance(a, np.ndarray) else a for a in arguments]
    compiled = jax.jit(globals()[name], static_argnums=constants)
    return lambda: jax.block_until_ready(compiled(*placed))


def _with_jax(module):
    """The module's functions, where `np` is `jax.numpy`."""
    names = vars(module) | {"np": jnp}
    for name, value in vars(module).items():
        if isinstance(plain := getattr(value, "__wrapped__", value), FunctionType):
            names[name] = FunctionType(plain.__code__, names, name, plain.__defaults__)
    return type(module.__name__, (), names)


fields, finance, learning, motion, transport = map(
    _with_jax, (fields, finance, learning, motion, transport)
)
hyperdiffusion, black_scholes = fields.hyperdiffusion, finance.black_scholes
attention, tracer = learning.attention, transport.tracer
around, slopes, east, west = fields.around, fields.slopes, transport.east, transport.west


def _repeated(count, step, state):
    return fori_loop(0, count, lambda _, state: step(state), state)


def cavity_flow(u, v, p, steps, sweeps, dt, h, viscosity=0.1):
    def sweep(source, p):
        inner = 0.25 * (around(p) - h * h * source)
        rows = jnp.concatenate((inner[:, :1], inner, inner[:, -1:]), axis=1)
        return jnp.concatenate((rows[:1], rows, jnp.zeros_like(rows[:1])))

    def step(state):
        u, v, p = state
        (ux, uy), (vx, vy) = slopes(u, h), slopes(v, h)
        p = _repeated(sweeps, partial(sweep, (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2), p)
        (px, py), uc, vc = slopes(p, h), u[1:-1, 1:-1], v[1:-1, 1:-1]
        du = viscosity * (around(u) - 4 * uc) / h**2 - uc * ux - vc * uy - px
        dv = viscosity * (around(v) - 4 * vc) / h**2 - uc * vx - vc * vy - py
        return (u + jnp.pad(dt * du, 1)).at[-1].set(1), v + jnp.pad(dt * dv, 1), p

    return _repeated(steps, step, (u, v, p))


def lattice_boltzmann(f, steps, relaxation):
    def step(f):
        density = sum(f)
        ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density
        uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density
        energy, moved = 1.5 * (ux**2 + uy**2), []
        for k, (dy, dx) in enumerate(fields.LINKS):
            along = 3 * (dx * ux + dy * uy)
            settled = fields.WEIGHTS[k] * density * (1 + along + 0.5 * along**2 - energy)
            moved.append(jnp.roll(f[k] + relaxation * (settled - f[k]), (dy, dx), axis=(0, 1)))
        return tuple(moved)

    f = _repeated(steps, step, tuple(f))
    return sum(f), jnp.stack(f)


def seismic_wave(speed, source, depth):
    def step(state, kick):
        now, before = state
        middle = now[1:-1, 1:-1]
        pull = speed[1:-1, 1:-1] ** 2 * (around(now) - 4 * middle)
        after = jnp.pad(2 * middle - before[1:-1, 1:-1] + pull, 1)
        after = after.at[len(now) // 2, now.shape[1] // 2].add(kick)
        return (after, now), after[depth]

    return scan(step, (jnp.zeros_like(speed), jnp.zeros_like(speed)), source)[1]


def life(board, generations):
    return _repeated(generations, partial(fields.life, generations=1), board)


def poisson(b, tolerance, limit):
    def step(state):
        x, residual, direction, error, count = state
        image = 4 * direction - around(jnp.pad(direction, 1))
        length = error / jnp.sum(direction * image)
        residual = residual - length * image
        later = jnp.sum(residual**2)
        onward = residual + later / error * direction
        return x + length * direction, residual, onward, later, count + 1

    start = jnp.zeros_like(b), b, b, jnp.sum(b**2), 0
    x, *_, count = while_loop(lambda s: (s[3] > tolerance**2) & (s[4] < limit), step, start)
    return x, count


def american_puts(spot, strikes, years, rate, volatility, steps):
    """Shapes are fixed, so each level has the last one's width. The strikes go together."""
    dt = years / steps
    up = np.exp(volatility * np.sqrt(dt))
    chance, discount = (np.exp(rate * dt) - 1 / up) / (up - 1 / up), np.exp(-rate * dt)

    def level(state):
        stock, value = state
        held = discount * (chance * jnp.roll(value, -1, 0) + (1 - chance) * value)
        return stock * up, jnp.maximum(held, strikes - stock * up)

    stock = spot * up ** jnp.arange(-steps, steps + 1, 2)[:, None]
    return _repeated(steps, level, (stock, jnp.maximum(strikes - stock, 0)))[1][0]


def k_means(points, centres, rounds):
    def step(state):
        centres = state[0]
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        counts = jnp.bincount(labels, length=len(centres))[:, None]
        sums = jax.ops.segment_sum(points, labels, len(centres))
        return jnp.where(counts > 0, sums / counts, centres), labels

    return _repeated(rounds, step, (centres, jnp.zeros(len(points), int)))


def logistic_regression(features, labels, epochs, rate=0.5):
    x = (features - features.mean(axis=0)) / features.std(axis=0)

    def step(state):
        weights, bias = state
        error = 1 / (1 + jnp.exp(-(x @ weights + bias))) - labels
        return weights - rate * (error @ x) / len(x), bias - rate * error.mean()

    return _repeated(epochs, step, (jnp.zeros(x.shape[1]), 0.0))


def digit_classifier(images, first, second, dense, bias):
    x, layouts = images, ("NHWC", "HWIO", "NHWC")
    for filters in first, second:
        x = jax.lax.conv_general_dilated(x, filters, (1, 1), "VALID", dimension_numbers=layouts)
        x = learning.pooled(jnp.maximum(x, 0))
    return learning.softmax(x.reshape(len(x), -1) @ dense + bias)


def n_body(position, velocity, mass, dt, steps):
    return _repeated(steps, lambda state: motion.n_body(*state, mass, dt, 1), (position, velocity))


def kalman_track(readings, motion, sensor, drift, noise):
    def step(belief, reading):
        state, spread = motion @ belief[0], motion @ belief[1] @ motion.T + drift
        gain = spread @ sensor.T @ jnp.linalg.inv(sensor @ spread @ sensor.T + noise)
        state = state + gain @ (reading - sensor @ state)
        return (state, spread - gain @ sensor @ spread), state

    return scan(step, (jnp.zeros(len(motion)), jnp.eye(len(motion))), readings)[1]


def mandelbrot(width, height, limit):
    c = np.linspace(-2, 0.6, width) + 1j * np.linspace(-1.2, 1.2, height)[:, None]

    def step(n, state):
        z, steps = state
        alive = z.real**2 + z.imag**2 < 4
        return jnp.where(alive, z**2 + c, z), jnp.where(alive, n, steps).astype(np.int32)

    return fori_loop(0, limit, step, (jnp.zeros_like(c), jnp.zeros(c.shape, np.int32)))[1]


def heat_cube(a, b, steps):
    def sweep(old, new):
        middle = old[1:-1, 1:-1, 1:-1]
        return new.at[1:-1, 1:-1, 1:-1].set(
            middle
            + 0.1 * (old[2:, 1:-1, 1:-1] - 2 * middle + old[:-2, 1:-1, 1:-1])
            + 0.1 * (old[1:-1, 2:, 1:-1] - 2 * middle + old[1:-1, :-2, 1:-1])
            + 0.1 * (old[1:-1, 1:-1, 2:] - 2 * middle + old[1:-1, 1:-1, :-2])
        )

    def step(state):
        b = sweep(*state)
        return sweep(b, state[0]), b

    return _repeated(steps, step, (a, b))


def pipe_flow(u, v, p, steps, sweeps, dt, h, viscosity=0.1, push=1.0):
    def sweep(source, p):
        rows = 0.25 * (east(p) + west(p) + p[2:] + p[:-2] - source)
        return jnp.concatenate((rows[:1], rows, rows[-1:]))

    def step(state):
        u, v, p = state
        ux, uy = (east(u) - west(u)) / (2 * h), (u[2:] - u[:-2]) / (2 * h)
        vx, vy = (east(v) - west(v)) / (2 * h), (v[2:] - v[:-2]) / (2 * h)
        source = h * h * ((ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2)
        p = _repeated(sweeps, partial(sweep, source), p)
        du, dv = (transport.carried(f, u[1:-1], v[1:-1], h, viscosity) for f in (u, v))
        du, dv = du - (east(p) - west(p)) / (2 * h) + push, dv - (p[2:] - p[:-2]) / (2 * h)
        walls = (1, 1), (0, 0)
        return u + jnp.pad(dt * du, walls), v + jnp.pad(dt * dv, walls), p

    return _repeated(steps, step, (u, v, p))


def column_mixing(t, mixing):
    def rise(last, level):
        (below, upper, right), (t, above) = last, level
        pivot = 1 + below + above + below * upper
        row = -above / pivot, (t + below * right) / pivot
        return (above, *row), row

    def sink(above, row):
        return (row[1] - row[0] * above,) * 2

    nothing = jnp.zeros(t.shape[:2])
    rows = scan(rise, (nothing,) * 3, (jnp.moveaxis(t, 2, 0), jnp.moveaxis(mixing, 2, 0)))[1]
    return jnp.moveaxis(scan(sink, nothing, rows, reverse=True)[1], 0, 2)


def antenna(ex, ey, hz, signal):
    def step(state, value):
        ex, ey, hz = state
        ey = (ey - jnp.pad(0.5 * (hz[1:] - hz[:-1]), ((1, 0), (0, 0)))).at[0].set(value)
        ex = ex - jnp.pad(0.5 * (hz[:, 1:] - hz[:, :-1]), ((0, 0), (1, 0)))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return (ex, ey, hz - jnp.pad(0.7 * curl, (0, 1))), None

    return scan(step, (ex, ey, hz), signal)[0]


def covariance(samples):
    """A slice cannot shrink in a loop, so this is one whole product."""
    a = samples - samples.mean(axis=0)
    return a.T @ a / (len(a) - 1)


def viterbi(scores, moves):
    def forward(best, score):
        through = best[:, None] + moves
        return through.max(axis=0) + score, through.argmax(axis=0)

    best, back = scan(forward, scores[0], scores[1:])
    path = scan(lambda state, row: (row[state],) * 2, best.argmax(), back, reverse=True)[1]
    return jnp.append(path, best.argmax())


def routes(lengths):
    return fori_loop(0, len(lengths), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), lengths)


def ring_means(image, radius, rings):
    width = radius.max() / rings

    def mean(k):
        return image.mean(where=(radius >= k * width) & (radius < (k + 1) * width))

    return jax.lax.map(mean, jnp.arange(rings))


def train(x, y, first, second, batch, rate=0.01):
    def step(weights, examples):
        (first, second), (inputs, targets) = weights, examples
        hidden = jnp.maximum(inputs @ first, 0)
        error = (hidden @ second - targets) / batch
        blame = (error @ second.T) * (hidden > 0)
        return (first - rate * inputs.T @ blame, second - rate * hidden.T @ error), None

    return scan(step, (first, second), [a.reshape(-1, batch, a.shape[1]) for a in (x, y)])[0]
