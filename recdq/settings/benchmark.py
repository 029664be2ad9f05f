"""Settings for retraining and comparing models."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recdq.settings.section import CommaList, Section

Fraction = Annotated[float, Field(gt=0, le=1)]
Beta = Annotated[float, Field(ge=0.1, le=1)]  # it must hold the first decile, which judges it
HalfLife = Annotated[float, Field(ge=0.1)]
NOT_EMPTY = Field(min_length=1)
# What `all` stands for: the built-in models.
ALL_MODELS = (
    *("mostpop", "userknn", "itemknn", "wmf", "ease", "nceplrec", "bpr", "fism", "dmf", "enmf"),
    *("neumf", "nncf", "convncf", "simplex", "gcmc", "spectralcf", "ngcf", "dgcf", "lightgcn"),
    *("sgl", "cdae", "multidae", "multivae", "macridvae", "recvae"),
)


class TuningSettings(Section):
    trials: Annotated[int, Field(ge=1)] = 50
    minutes: Annotated[float, Field(gt=0)] | None = None


class BenchmarkSettings(Section):
    models: Annotated[CommaList[str], NOT_EMPTY] = ("mostpop", "ease", "lightgcn")
    recipes: CommaList[str] = ("vanilla", "coherent", "sc-low", "random")
    shares: Annotated[CommaList[Fraction], NOT_EMPTY] = (0.3,)
    betas: Annotated[CommaList[Beta], NOT_EMPTY] = (0.1, 0.2, 0.3)
    half_lives: Annotated[CommaList[HalfLife], NOT_EMPTY] = (2, 5, 20, 100)
    params: dict[str, dict[str, Any]] = Field(default_factory=dict)
    protocol: Literal["time-cut", "last-event", "random", "ordered"] = "time-cut"
    test_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    mask_seen: bool = True
    seeds: Annotated[int, Field(ge=3, le=100)] = 3  # two say too little about their own spread
    confidence: Annotated[float, Field(ge=0.8, lt=1)] = 0.95
    margin: Annotated[float, Field(gt=0, le=50)] = 5.0
    keep_models: Annotated[int, Field(ge=0)] = 2  # nights; EASE alone is items² floats
    tuning: TuningSettings = TuningSettings()

    @field_validator("models")
    @classmethod
    def _spell_out_all(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        groups = (ALL_MODELS if name == "all" else (name,) for name in names)
        return tuple(dict.fromkeys(name for group in groups for name in group))
