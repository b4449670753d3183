"""Option pricing."""

import numpy as np

import sureloop as sl


def normal_cdf(x):
    """Abramowitz and Stegun's formula 26.2.17."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    series = t * (
        0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    )
    tail = np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi) * series
    return np.where(x > 0, 1 - tail, tail)


@sl.kernel
def black_scholes(spot, strike, years, rate, volatility):
    """The prices of European calls and puts."""
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


@sl.kernel
def american_puts(spot, strikes, years, rate, volatility, steps):
    """A binomial tree for each strike."""
    dt = years / steps
    up = np.exp(volatility * np.sqrt(dt))
    chance, discount = (np.exp(rate * dt) - 1 / up) / (up - 1 / up), np.exp(-rate * dt)
    prices = np.empty(len(strikes))
    for k, strike in enumerate(strikes):
        stock = spot * up ** np.arange(-steps, steps + 1, 2)
        value = np.maximum(strike - stock, 0)
        for n in range(steps, 0, -1):
            stock[:n] *= up
            held = discount * (chance * value[1 : n + 1] + (1 - chance) * value[:n])
            value[:n] = np.maximum(held, strike - stock[:n])
        prices[k] = value[0]
    return prices
