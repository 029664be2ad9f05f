"""Every setting in one flat list, from which flags, variables and the manual are made."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_origin

from pydantic import BaseModel

from recdq.settings.dataset import Settings


@dataclass(frozen=True)
class Setting:
    key: str  # as in recdq.yaml, such as "drift.slices"
    meaning: str
    option: str | None
    is_list: bool

    @property
    def flag(self) -> str:
        return f"--{self.option.replace('_', '-')}" if self.option else ""


def _settings_of(section: type[BaseModel], prefix: str = "") -> Iterator[Setting]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _settings_of(type(field.default), f"{prefix}{name}.")
        else:
            extra = field.json_schema_extra
            assert field.description and isinstance(extra, dict), f"declare {name} with setting()"
            option = str(extra["option"]) if extra["option"] else None
            is_list = get_origin(field.annotation) is tuple
            yield Setting(prefix + name, field.description, option, is_list)


CATALOGUE = tuple(_settings_of(Settings))
OPTIONS = {each.option: each for each in CATALOGUE if each.option}
