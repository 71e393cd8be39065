"""Finding a user's own operation or source by its name, `module:attribute`."""

import hashlib
import importlib
import inspect
import os
import sys
from typing import Any

from .._errors import UsageError, unknown_name


def import_named(name: str) -> Any:
    module_name, _, attribute = name.partition(":")
    # Last on the path, so that a file in the working folder can never replace a library.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    if module_name == "__main__":
        raise UsageError(f"workers cannot import {name}; move it into a module of its own")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise UsageError(
            f"cannot import {module_name!r} for {name} ({type(error).__name__}: {error}); "
            "install it, or run from the folder that holds it"
        ) from None
    if not callable(getattr(module, attribute, None)):
        names = (key for key, value in vars(module).items() if callable(value))
        raise UsageError(f"{module_name}: {unknown_name('name', attribute, names)}")
    return getattr(module, attribute)


def code_digest(name: str) -> str:
    """Changes when the module of `name` is edited, so that its old shards are not reused."""
    try:
        source = inspect.getsource(sys.modules[name.partition(":")[0]])
    except (OSError, TypeError):
        return "unknown"
    return hashlib.sha256(source.encode()).hexdigest()[:16]
