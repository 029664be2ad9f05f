"""What every group of settings has in common."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def setting(default: Any, meaning: str, option: str | None = None) -> Any:
    """Declare a setting. Its help and its row in the manual come from `meaning`.

    An `option` such as "min_core" makes it the flag --min-core, the variable RECDQ_MIN_CORE and a
    keyword of the Python functions.
    """
    return Field(default, description=meaning, json_schema_extra={"option": option})


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int | float) else value


Element = TypeVar("Element")
# A YAML list, or `a,b` as typed in a flag or an environment variable.
CommaList = Annotated[tuple[Element, ...], BeforeValidator(_split_commas)]
Share = Annotated[float, Field(ge=0, le=1)]
