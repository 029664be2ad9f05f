"""The manual's table of settings. `make docs` writes it into docs/configuration.md."""

import functools
import json
import re
import sys
from pathlib import Path
from typing import Any

from recdq.settings.catalogue import CATALOGUE
from recdq.settings.dataset import Settings


def with_table(page: str) -> str:
    """The page with its table of settings brought up to date."""
    defaults: Any = Settings(dataset="any").model_dump(mode="json") | {"dataset": None}
    lines = ["| Setting | Flag | Default | Meaning |", "|---|---|---|---|"]
    for each in sorted(CATALOGUE, key=lambda each: "." in each.key):
        flag = {"log": "LOG", "dataset": "--dataset"}.get(each.key, each.flag)
        value = functools.reduce(lambda values, key: values[key], each.key.split("."), defaults)
        default = "" if value in (None, [], {}) else json.dumps(value).replace('"', "")
        cells = [f"`{cell}`" if cell else "" for cell in (each.key, flag, default)]
        lines.append(f"| {' | '.join(cells)} | {each.meaning} |")
    return re.sub(r"\| Setting \| Flag .*\n(\|.*\n)+", lambda _: "\n".join(lines) + "\n", page)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_table(path.read_text()))
