"""Compiled loops: an ODE's fit beside SciPy's, and the gradient of a long scan beside JAX's."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.jacobians import Work, measure
from benchmarks.rounds import in_turns

FITS = 15
TIMES, START = np.linspace(0, 10, 50), np.array([10.0, 5.0])
RATES, GUESS = np.array([1.1, 0.4, 0.1, 0.4]), np.array([1.0, 0.5, 0.12, 0.5])


def predators_and_prey(y: Any, t: Any, p: Any) -> Any:
    return [p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]]


def _fit(engine: str) -> Callable[[], Any]:
    """Both integrate to their default tolerance, which is the same."""
    from scipy import integrate, optimize

    seen = integrate.odeint(predators_and_prey, START, TIMES, (RATES,))
    seen += np.random.default_rng(0).normal(0, 0.1, seen.shape)

    def residuals(p: Any, odeint: Any) -> Any:
        return (odeint(predators_and_prey, START, TIMES, (p,)) - seen).ravel()

    if engine == "scipy":
        return lambda: optimize.least_squares(residuals, GUESS, args=[integrate.odeint]).x

    import autograd
    from autograd.scipy.integrate import odeint

    both = autograd.value_and_grad(lambda p: (residuals(p, odeint) ** 2).sum())
    step = autograd.compile(both, strict=True, as_numpy=True)
    return lambda: optimize.minimize(step, GUESS, jac=True, method="BFGS").x


def contender(engine: str) -> Iterator[Any]:
    """The fitted rates and the time, fit by fit."""
    fit = _fit(engine)
    while True:
        start = time.perf_counter()
        yield fit(), time.perf_counter() - start


def ode_fit() -> None:
    labels = {"glassgrad": "BFGS on the compiled gradient", "scipy": "least_squares around odeint"}
    results = in_turns({engine: partial(contender, engine) for engine in labels}, FITS + 1)
    np.testing.assert_allclose(results["glassgrad"][-1][0], results["scipy"][-1][0], 1e-4)
    print("\nFit of 4 rates of the Lotka-Volterra equations to 50 points: the results agree")
    print(f"  {'':42}{'ms a fit':>10}{'build s':>9}")
    times = {engine: median(each for _, each in results[engine][1:]) for engine in labels}
    for engine, label in labels.items():
        build = max(0, results[engine][0][1] - times[engine])  # all that the first fit takes more
        print(f"  {f'{engine}: {label}':42}{1e3 * times[engine]:10.1f}{build:9.2f}")
    print(f"  glassgrad: {times['scipy'] / times['glassgrad']:.3g}× scipy", flush=True)


def long_scan(m: Any, rng: np.random.Generator) -> Work:
    """Gradient of a scan: 3,000 Euler steps of a driven pendulum"""

    def loss(p: Any, forces: Any) -> Any:
        gravity, friction = p[0], p[1]

        def step(state: Any, force: Any) -> Any:
            angle, speed = state
            speed = speed + 0.01 * (force - gravity * m.np.sin(angle) - friction * speed)
            return (angle + 0.01 * speed, speed), angle

        return (m.scan(step, (p[2], p[3]), forces)[1] ** 2).mean()

    return m.grad(loss), [np.array([9.8, 0.3, 1.0, 0.0]), rng.normal(size=3000)]


def main() -> None:
    ode_fit()
    measure(long_scan)
