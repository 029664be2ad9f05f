"""Which event types are positive, which take a positive back, and which do not count."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from recdq.settings.section import CommaList, Section, setting

Names = Annotated[CommaList[str], Field(max_length=200)]


class EventTypes(Section):
    """Values of the event column, in any letter case."""

    positive: Names = setting((), "The event types that are positives.", "positive_events")
    negative: Names = setting((), "The event types that take a positive back.", "negative_events")
    ignored: Names = setting((), "The event types to leave out.", "ignored_events")

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        names = [name for _, listed in self for name in {each.lower() for each in listed}]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is listed under two meanings")
        return self

    @property
    def given(self) -> bool:
        return self.judge or bool(self.ignored)

    @property
    def judge(self) -> bool:
        """Whether the types say what is positive, so that no rating column is looked for."""
        return bool(self.positive or self.negative)
