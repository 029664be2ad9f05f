"""Models retrained under each recipe, and compared.

This package is also the function `recdq.benchmark(log, tune=False, out=None, **options)`, which
`recdq.api.benchmark` describes.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    """Importing a subpackage puts it in its parent under its name, over any function there."""

    def __call__(self, log: Any, **options: Any) -> Any:
        return import_module("recdq.api").benchmark(log, **options)


sys.modules[__name__].__class__ = _Callable
