"""Error rates of binary classifiers without a gold standard, and how far they may be from the truth."""

from importlib import import_module

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, so that importing the package is instant.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    return import_module("importlib.metadata").version(__name__) if name == "__version__" else _public(name)
