"""Optional dependencies, imported when first needed."""

from importlib import import_module
from typing import Any, Literal


def import_extra(module: str, extra: Literal["plot", "report", "onnx", "dask"]) -> Any:
    """Import a module that an extra provides, or name the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(
            f"This needs {package}. Install it with: pip install 'imbtree[{extra}]'",
            name=error.name,
        ) from error
