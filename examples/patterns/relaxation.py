"""Steps towards equilibrium on a grid of unknowns, around which all values are zero."""

import sureloop as sl
from sureloop import InOut, f64

n = sl.sizes("n")


@sl.recurrence
def heat2d(rate: f64, u: InOut[f64, n, n]):
    """At a rate of 1/4 it is Jacobi's method."""
    for i in range(n):
        for j in range(n):
            rows = (u.old[i - 1, j] if i > 0 else 0.0) + (u.old[i + 1, j] if i < n - 1 else 0.0)
            columns = (u.old[i, j - 1] if j > 0 else 0.0) + (u.old[i, j + 1] if j < n - 1 else 0.0)
            u.new[i, j] = u.old[i, j] + rate * (rows + columns - 4 * u.old[i, j])


@sl.recurrence
def heat3d(rate: f64, u: InOut[f64, n + 2, n + 2, n + 2]):
    """The array holds its own border. At a rate of 1/6 it is Jacobi's method."""
    for i in range(n + 2):
        for j in range(n + 2):
            for k in range(n + 2):
                if 1 <= i <= n and 1 <= j <= n and 1 <= k <= n:
                    before = u.old[i - 1, j, k] + u.old[i, j - 1, k] + u.old[i, j, k - 1]
                    after = u.old[i + 1, j, k] + u.old[i, j + 1, k] + u.old[i, j, k + 1]
                    u.new[i, j, k] = u.old[i, j, k] + rate * (before + after - 6 * u.old[i, j, k])
                else:
                    u.new[i, j, k] = u.old[i, j, k]


@sl.recurrence
def sor(omega: f64, u: InOut[f64, n, n]):
    """The neighbours above and to the left are new, which is all that makes it a forward sweep."""
    for i in range(n):
        for j in range(n):
            before = (u.new[i - 1, j] if i > 0 else 0.0) + (u.new[i, j - 1] if j > 0 else 0.0)
            after = (u.old[i + 1, j] if i < n - 1 else 0.0) + (
                u.old[i, j + 1] if j < n - 1 else 0.0
            )
            u.new[i, j] = u.old[i, j] + omega * ((before + after) / 4 - u.old[i, j])


@sl.kernel
def ssor(omega: f64, u: InOut[f64, n, n]):
    sor(omega, u)
    sor(omega, u[::-1, ::-1])


@sl.kernel
def relax_colour(omega: f64, colour: int, u: InOut[f64, n + 2, n + 2]):
    assert 0 <= colour <= 1
    for i in range(1, n + 1):
        for j in range(1 + (i + 1 + colour) % 2, n + 1, 2):
            u[i, j] += omega * (
                (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4 - u[i, j]
            )


@sl.kernel
def red_black_sor(omega: f64, u: InOut[f64, n + 2, n + 2]):
    relax_colour(omega, 0, u)
    relax_colour(omega, 1, u)


@sl.kernel
def red_black_ssor(omega: f64, u: InOut[f64, n + 2, n + 2]):
    red_black_sor(omega, u)
    relax_colour(omega, 1, u)
    relax_colour(omega, 0, u)
