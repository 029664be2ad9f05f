"""How results show in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape

import pandas as pd


class Shown:
    """A result that shows as its sentences, and then its main tables."""

    def _sentences(self) -> Iterable[str]:
        return ()

    def _tables(self) -> Mapping[str, pd.DataFrame]:
        return {}

    def __repr__(self) -> str:
        tables = (
            f"\n{title}\n{table.to_string(na_rep='')}" for title, table in self._tables().items()
        )
        return "\n".join([*self._sentences(), *tables])

    def _repr_html_(self) -> str:
        parts = [f"<p>{escape(sentence)}</p>" for sentence in self._sentences()]
        for title, table in self._tables().items():
            parts += [f"<h4>{escape(title)}</h4>", table.to_html(na_rep="")]
        return "\n".join(parts)
