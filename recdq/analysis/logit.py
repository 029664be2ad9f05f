"""Logistic regression on every product of a few variables, and its average marginal effects."""

import warnings
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit

HITS_PER_TERM = 5
MAX_STEPS = 35


class NoFitError(Exception):
    """Says why a regression has no result."""


@dataclass(frozen=True)
class Fit:
    coefficients: np.ndarray
    effects: np.ndarray  # for each variable, the mean of dP/dx
    influence: np.ndarray  # rows × variables: each row's part in the error of the effects
    mcfadden_r2: float
    aic: float


def fit_logit(
    outcome: np.ndarray,
    variables: np.ndarray,
    controls: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> Fit:
    """outcome ~ σ(x₁ × x₂ × … + controls). An outcome may be a share between 0 and 1."""
    count = variables.shape[1]
    terms = [term for size in range(count + 1) for term in combinations(range(count), size)]
    design = np.column_stack([variables[:, list(term)].prod(1) for term in terms])
    if controls is not None:
        design = np.hstack((design, controls))
    _require_hits(outcome, design.shape[1])
    coefficients = _solve(outcome, design, start)

    linear = design @ coefficients
    chance = expit(linear)
    weight = chance * (1 - chance)
    effects, gradients = np.zeros(count), np.zeros((design.shape[1], count))
    for variable in range(count):
        # The derivative of a product that holds the variable is the product of the others.
        holding = [at for at, term in enumerate(terms) if variable in term]
        others = [terms.index(tuple(v for v in terms[at] if v != variable)) for at in holding]
        slope = design[:, others] @ coefficients[holding]
        effects[variable] = np.mean(weight * slope)
        gradients[:, variable] = (weight * (1 - 2 * chance) * slope) @ design
        gradients[holding, variable] += weight @ design[:, others]
    information = design.T @ (design * weight[:, None])
    directions = np.linalg.solve(information, gradients / len(outcome))
    influence = (outcome - chance)[:, None] * (design @ directions)

    likelihood = float(np.sum(outcome * linear - np.logaddexp(0, linear)))
    mean = outcome.mean()
    null = len(outcome) * float(mean * np.log(mean) + (1 - mean) * np.log1p(-mean))
    aic = 2 * design.shape[1] - 2 * likelihood
    return Fit(coefficients, effects, influence, 1 - likelihood / null, aic)


def standard_errors(influence: np.ndarray, users: np.ndarray | None = None) -> np.ndarray:
    """The sandwich estimate. Rows of one user, numbered by `users`, are not independent."""
    if users is not None:
        influence = np.column_stack([np.bincount(users, column) for column in influence.T])
    return np.sqrt(np.square(influence).sum(0))


def _require_hits(outcome: np.ndarray, terms: int) -> None:
    for kind, count in (("hits", (outcome > 0).sum()), ("misses", (outcome < 1).sum())):
        if count < HITS_PER_TERM * terms:
            raise NoFitError(
                f"Too few {kind}: {terms} terms need {HITS_PER_TERM * terms}, "
                f"and there are {count}."
            )


def _solve(outcome: np.ndarray, design: np.ndarray, start: np.ndarray | None) -> np.ndarray:
    from statsmodels.discrete.discrete_model import Logit

    if np.linalg.matrix_rank(design.T @ design, rtol=1e-12, hermitian=True) < design.shape[1]:
        raise NoFitError("The fit failed: one variable or product is a mix of the others.")
    model = Logit(outcome, design, hasconst=True, check_rank=False)
    newton = {"method": "newton", "maxiter": MAX_STEPS, "disp": False}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # what they warn of is tested for here
        # Newton's steps can overshoot from afar, so its second try starts near the answer.
        for careful in (False, True):
            try:
                if careful:
                    start = model.fit(method="bfgs", maxiter=200, disp=False).params
                result = model.fit(start, **newton)
            except np.linalg.LinAlgError:
                result = None
            if result and result.mle_retvals["converged"] and np.isfinite(result.llf):
                return result.params
            if not careful and _separated(outcome, design):
                raise NoFitError(
                    "Separation: the variables tell some hits from misses perfectly, "
                    "so the effects have no finite estimate."
                )
    raise NoFitError(f"The fit failed: it did not converge in {MAX_STEPS} steps.")


def _separated(outcome: np.ndarray, design: np.ndarray) -> bool:
    """Whether a plane has every hit on one side and every miss on the other (Konis, 2007)."""
    from scipy.optimize import linprog

    signed = np.vstack((design[outcome > 0], -design[outcome < 1]))
    found = linprog(-signed.sum(0), -signed, np.zeros(len(signed)), bounds=(-1, 1))
    return bool(found.success and -found.fun > 1e-6)
