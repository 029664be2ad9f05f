"""Settings for retraining and comparing models."""

from typing import Annotated

from pydantic import Field

from recdq.settings.section import CommaList, Section


class BenchmarkSettings(Section):
    models: CommaList[str] = ("mostpop", "ease", "lightgcn")
    recipes: CommaList[str] = ("vanilla", "coherent", "sc-low", "random")
    shares: CommaList[Annotated[float, Field(gt=0, le=1)]] = (0.3,)
