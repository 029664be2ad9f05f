"""SIMEX (Cook and Stefanski, 1994): add more of the variables' error, then extrapolate to none."""

import numpy as np

from recdq.analysis.logit import Fit, fit_logit

NOISE_LEVELS = (0.5, 1.0, 1.5, 2.0)
# A least-squares quadratic's value at -1 is this mix of the values at 0 and the levels.
_WEIGHTS = np.vander([-1.0], 3)[0] @ np.linalg.pinv(np.vander([0, *NOISE_LEVELS], 3))


def simex(
    plain: Fit,
    outcome: np.ndarray,
    variables: np.ndarray,
    covariance: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The effects without measurement error, and each row's influence on them.

    `covariance` has a matrix for each row. The effects themselves are extrapolated: from
    corrected coefficients they would still be averaged over the noisy variables. Influences
    take the same mix, which gives the asymptotic variance, with the simulation's own included.
    """
    spreads, axes = np.linalg.eigh(covariance)  # Cholesky would refuse a variable with no error
    root = axes * np.sqrt(np.maximum(spreads, 0))[:, None, :]
    effects, influence = _WEIGHTS[0] * plain.effects, _WEIGHTS[0] * plain.influence
    for _ in range(draws):
        noise = np.einsum("uij,uj->ui", root, rng.standard_normal(variables.shape))
        # Mirrored draws, shared by the levels, cancel most of the simulation's noise.
        for sign in (1, -1):
            fit = plain
            for level, weight in zip(NOISE_LEVELS, _WEIGHTS[1:] / (2 * draws), strict=True):
                noisy = variables + sign * level**0.5 * noise
                fit = fit_logit(outcome, noisy, start=fit.coefficients)
                effects += weight * fit.effects
                influence += weight * fit.influence
    return effects, influence
