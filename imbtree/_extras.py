"""Optional dependencies, imported when first needed."""

from importlib import import_module
from typing import Any, Literal


def import_extra(module: str, extra: Literal["plot", "onnx", "dask"]) -> Any:
    """Import a module that an extra provides, or name the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module.partition('.')[0]}. Install it with: pip install 'imbtree[{extra}]'",
            name=error.name,
        ) from error
