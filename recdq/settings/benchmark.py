"""Settings for retraining and comparing models."""

import pkgutil
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recdq.settings.section import CommaList, Section, setting

Fraction = Annotated[float, Field(gt=0, le=1)]
Beta = Annotated[float, Field(ge=0.1, le=1)]  # it must hold the first decile, which judges it
HalfLife = Annotated[float, Field(ge=0.1)]
NOT_EMPTY = Field(min_length=1)
# What `all` stands for. The files are only listed, as importing them would load PyTorch.
BUILT_IN_MODELS = tuple(
    module.name for module in pkgutil.iter_modules([Path(__file__).parents[1] / "models/builtin"])
)


class TuningSettings(Section):
    trials: Annotated[int, Field(ge=1)] = setting(50, "Trials for each model and recipe.", "trials")
    minutes: Annotated[float, Field(gt=0)] | None = setting(
        None, "Stop a vanilla model's search after this long.", "minutes"
    )


class BenchmarkSettings(Section):
    models: Annotated[CommaList[str], NOT_EMPTY] = setting(
        ("mostpop", "ease", "lightgcn"), "The models to train, or `all`.", "models"
    )
    recipes: CommaList[str] = setting(
        ("vanilla", "trending", "coherent", "sc-low", "random"),
        "The recipes to set against vanilla.",
        "recipes",
    )
    shares: Annotated[CommaList[Fraction], NOT_EMPTY] = setting(
        (0.3,), "Shares of each user's entries, for the sampling recipes.", "shares"
    )
    betas: Annotated[CommaList[Beta], NOT_EMPTY] = setting(
        (0.1, 0.2, 0.3), "Shares of users to try, for `coherent`."
    )
    half_lives: Annotated[CommaList[HalfLife], NOT_EMPTY] = setting(
        (2, 5, 20, 100), "Half-lives in entries, for `recency`."
    )
    params: dict[str, dict[str, Any]] = setting(
        {}, "Parameters by model, such as `ease: {regularisation: 500}`."
    )
    protocol: Literal["time-cut", "last-event", "random", "ordered"] = setting(
        "time-cut", "`time-cut`, `last-event`, `ordered` or `random`.", "protocol"
    )
    test_days: Annotated[int, Field(ge=1, le=36_500)] | None = setting(
        None, "The length of the time cut's test stretch. Unset, it fits the log."
    )
    mask_seen: bool = setting(True, "Keep a user's own items out of their list.")
    # Two say too little about their own spread.
    seeds: Annotated[int, Field(ge=3, le=100)] = setting(
        3, "Fits of a stochastic model, or under `random`; at least 3."
    )
    confidence: Annotated[float, Field(ge=0.8, lt=1)] = setting(
        0.95, "The confidence of intervals and verdicts."
    )
    margin: Annotated[float, Field(gt=0, le=50)] = setting(
        5.0, "The difference, in per cent, that counts as none."
    )
    max_events: Annotated[int, Field(ge=1_000)] = setting(
        2_000_000,
        "A window with more events is benchmarked on a sample of its users.",
        "max_events",
    )
    # EASE alone is items² floats.
    keep_models: Annotated[int, Field(ge=0)] = setting(2, "Nights whose trained models are kept.")
    tuning: TuningSettings = TuningSettings()

    @field_validator("models")
    @classmethod
    def _spell_out_all(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        groups = (BUILT_IN_MODELS if name == "all" else (name,) for name in names)
        return tuple(dict.fromkeys(name for group in groups for name in group))
