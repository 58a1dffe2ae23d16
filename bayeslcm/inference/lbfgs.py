"""L-BFGS in compiled code. A study runs a million small searches, and SciPy's overhead exceeds a whole one."""

import numpy as np

from bayeslcm.native.calls import call, jit, kernel

MEMORY = 24


@jit
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@jit
def _add(target: np.ndarray, keep: float, source: np.ndarray, scale: float) -> None:
    for i in range(len(target)):
        target[i] = (keep * target[i] if keep else 0.0) + scale * source[i]


@jit
def _direction(
    direction: np.ndarray, steps: np.ndarray, changes: np.ndarray, curvature: np.ndarray, work: np.ndarray, stored: int
) -> None:
    """Turns a gradient into the quasi-Newton step, by the two-loop recursion."""
    oldest, last = max(0, stored - MEMORY), (stored - 1) % MEMORY
    for age in range(stored - 1, oldest - 1, -1):
        k = age % MEMORY
        work[k] = _dot(steps[k], direction) / curvature[k]
        _add(direction, 1.0, changes[k], -work[k])
    scale = (
        curvature[last] / _dot(changes[last], changes[last]) if stored else 0.3 / np.sqrt(_dot(direction, direction))
    )
    _add(direction, 0.0, direction, scale)
    for age in range(oldest, stored):
        k = age % MEMORY
        _add(direction, 1.0, steps[k], work[k] - _dot(changes[k], direction) / curvature[k])


@kernel
def climb_all(
    density: np.ndarray, x: np.ndarray, gradient: np.ndarray, movable: np.ndarray,
    points: np.ndarray, heights: np.ndarray, converged: np.ndarray, settings: np.ndarray, stop: np.ndarray,
) -> float:  # fmt: skip
    """Climbs from each of `points`, in place. `density` is the handle of a call that reads `x` and writes `gradient`.

    `settings` holds the gradient norm that ends a search and the most iterations. `stop` may be set meanwhile.
    """
    steps, changes = np.empty((MEMORY, len(x))), np.empty((MEMORY, len(x)))
    curvature, work, slope, direction = np.empty(MEMORY), np.empty(MEMORY), np.empty(len(x)), np.empty(len(x))
    for start in range(len(points)):
        point, stored, stalled = points[start], 0, 0
        _add(x, 0.0, point, 1.0)
        height = call(density[0], density[1])
        for i in range(len(x)):
            slope[i] = gradient[i] * movable[i]
        for _ in range(int(settings[1]) if height > -np.inf else 0):
            if stop[0]:
                return 1.0
            if _dot(slope, slope) <= settings[0] ** 2 or stalled > 10:
                converged[start] = 1
                break
            _add(direction, 0.0, slope, 1.0)
            _direction(direction, steps, changes, curvature, work, stored)
            rise, noise = _dot(slope, direction), 1e-14 * abs(height)
            low, high, length, reached = 0.0, np.inf, min(1.0, 2 / np.sqrt(_dot(direction, direction) / len(x))), height
            accepted = False
            for _ in range(30):  # weak Wolfe conditions by bisection, which also copes with kinks
                _add(x, 0.0, point, 1.0)
                _add(x, 1.0, direction, length)
                reached = call(density[0], density[1])
                ahead = _dot(gradient, direction)
                if not (reached >= height + 1e-4 * length * rise - noise and np.isfinite(ahead)):
                    high = length
                elif ahead > 0.9 * rise:
                    low = length
                else:
                    accepted = True
                    break
                length = 3 * length if high == np.inf else (low + high) / 2
            if not accepted:
                stalled, stored = stalled + (4 if stored else 11), 0
                continue
            k = stored % MEMORY
            for i in range(len(x)):
                steps[k, i], changes[k, i] = x[i] - point[i], slope[i] - gradient[i] * movable[i]
                point[i], slope[i] = x[i], gradient[i] * movable[i]
            curvature[k] = _dot(steps[k], changes[k])
            stored = stored + 1 if curvature[k] > 0 else 0
            stalled, height = stalled + 1 if reached - height <= noise else 0, reached
        heights[start] = height
    return 0.0
