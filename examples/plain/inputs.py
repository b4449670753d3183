"""Arguments for each program. `size` turns a full length into the one to use."""

import numpy as np

from . import fields, finance, inference, learning, motion, transport


def calls(size=lambda length: length):
    """Each kernel, with a function that makes its arguments."""

    def random(*shape, dtype=np.float64):
        return np.random.default_rng(shape).random(shape).astype(dtype)

    def centred(*shape):
        return random(*shape, dtype=np.float32) - 0.5

    def cavity():
        n = size(400)
        return *np.zeros((3, n, n)), size(10), size(20), 1e-6, 1 / n

    def lattice():
        ripple = 1 + 0.01 * random(9, size(400), size(400))
        return np.array(fields.WEIGHTS)[:, None, None] * ripple, size(10), 1.2

    def options():
        spot, strike, years = random(3, size(2_000_000))
        return 50 + 50 * spot, 50 + 50 * strike, 0.2 + years, 0.03, 0.25

    def clusters():
        points = random(size(50_000), 16)
        return points, points[: size(24)], size(5)

    def samples():
        features = random(size(50_000), 32)
        return features, 1.0 * (features[:, 0] > features[:, 1]), size(30)

    def digits():
        layers = centred(5, 5, 1, 16), centred(5, 5, 16, 32) / 8, centred(512, 10) / 8, centred(10)
        return centred(size(128), 28, 28, 1), *layers

    def bodies():
        position, velocity = random(2, size(1200), 3)
        return position, velocity - 0.5, random(size(1200)) / 1000, 0.01, size(4)

    def readings():
        moves = np.eye(4) + 0.1 * np.eye(4, k=2)
        return random(size(20_000), 2), moves, np.eye(2, 4), 0.01 * np.eye(4), 0.5 * np.eye(2)

    def quake():
        return 0.2 + 0.3 * random(size(600), size(600)), np.sin(np.arange(size(100))), size(290)

    def pipe():
        n = size(200)
        return *(0.01 * random(3, n, n)), size(10), size(50), 1e-6, 1 / n

    def weather():
        return random(3, size(256), size(256), size(40)) - 0.5

    def rings():
        y, x = np.ogrid[-1 : 1 : size(700) * 1j, -1 : 1 : size(700) * 1j]
        return random(size(700), size(700)), np.hypot(x, y), size(50)

    def lessons():
        count, hidden = size(8192), size(256)
        layers = centred(200, hidden) / 8, centred(hidden, 10) / 8
        return centred(count, 200), centred(count, 10), *layers, size(128)

    return {
        fields.cavity_flow: cavity,
        fields.lattice_boltzmann: lattice,
        fields.hyperdiffusion: lambda: (random(size(40), size(256), size(256)), 0.02),
        fields.seismic_wave: quake,
        fields.life: lambda: ((random(size(1500), size(1500)) < 0.3).astype(np.uint8), size(20)),
        fields.poisson: lambda: (random(size(500), size(500)), 1e-9, size(50)),
        finance.black_scholes: options,
        finance.american_puts: lambda: (
            100.0,
            np.linspace(80, 120, size(32)),
            1.0,
            0.03,
            0.25,
            size(1000),
        ),
        learning.k_means: clusters,
        learning.logistic_regression: samples,
        learning.attention: lambda: tuple(centred(3, size(8), size(768), 64)),
        learning.digit_classifier: digits,
        motion.n_body: bodies,
        motion.kalman_track: readings,
        motion.mandelbrot: lambda: (size(700), size(500), size(40)),
        transport.heat_cube: lambda: (*random(2, size(100), size(100), size(100)), size(20)),
        transport.pipe_flow: pipe,
        transport.tracer: lambda: tuple(weather()),
        transport.column_mixing: lambda: tuple(weather()[:2] + 0.5),
        transport.antenna: lambda: (*random(3, size(600), size(700)), np.sin(np.arange(size(60)))),
        inference.covariance: lambda: (random(size(1200), size(800)),),
        inference.viterbi: lambda: (random(size(4000), size(48)), random(size(48), size(48))),
        inference.routes: lambda: (random(size(500), size(500)),),
        inference.ring_means: rings,
        inference.train: lessons,
    }
