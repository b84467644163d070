"""How core objects ask to be drawn or typeset, without knowing who does it.

`explain` imports `core`, so `core` cannot import it back. The package's `__init__.py` names the module instead.
"""

from importlib import import_module
from typing import Any


def render(form: str, *arguments: Any, **options: Any) -> str:
    """Call the function of this name in the package's renderer."""
    package = import_module(__package__.rpartition(".")[0])
    return getattr(import_module(package._RENDERER), form)(*arguments, **options)
