"""Probabilistic graphical models, centred on factor graphs."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in `__init__.pyi`. Each loads on first use, so a small job starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_RENDERER = f"{__name__}.explain.renderer"  # see core/display.py
