"""J48's command-line options as C45Classifier's parameters."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

_J48_MIN_GAP = 1e-5
_CLASS_NAMES = ("weka.classifiers.trees.J48", "J48")

# Flags that stand alone, and what they set.
_SWITCHES: dict[str, dict[str, Any]] = {
    "-U": {"pruning": None},
    "-R": {"pruning": "reduced_error"},
    "-O": {"collapse": False},
    "-S": {"subtree_raising": False},
    "-J": {"mdl": False},
    "-B": {"binary_splits": True},
    "-A": {"laplace": True},
    "-doNotMakeSplitPointActualValue": {"snap_thresholds": False},
    "-L": {},
    "-output-debug-info": {},
    "-do-not-check-capabilities": {},
}
# Flags that take a value, and the parameter that receives it.
_SETTINGS = {
    "-C": "confidence",
    "-M": "min_samples_leaf",
    "-N": "n_folds",
    "-Q": "random_state",
    "-batch-size": None,
    "-num-decimal-places": None,
}
_J48_DEFAULTS = {"-C": 0.25, "-N": 3, "-Q": 1}
_LEAST = {"-M": 1, "-N": 2}
_CONFLICTS = (("-U", "-S"), ("-U", "-R"), ("-U", "-C"), ("-R", "-C"))


def parse_weka_options(options: str | Sequence[str]) -> dict[str, Any]:
    """Translate J48's options, as one line or as its words, into C45Classifier's parameters.

    Parameters that the options leave at J48's default may be absent: the defaults are the same.
    Raises ValueError for unknown flags, and for values and combinations that Weka refuses.
    """
    flags = _read_flags(_words(options))
    _check_combination(flags)
    parameters: dict[str, Any] = {"min_gap": _J48_MIN_GAP}
    for flag, value in flags.items():
        if flag in _SWITCHES:
            parameters |= _SWITCHES[flag]
        elif name := _SETTINGS[flag]:
            parameters[name] = value
    if "random_state" in parameters:
        parameters["random_state"] %= 2**32  # Java's seeds are signed, NumPy's are not
    return parameters


def _words(options: str | Sequence[str]) -> list[str]:
    words = options.split() if isinstance(options, str) else options
    if not isinstance(words, Sequence) or not all(isinstance(word, str) for word in words):
        raise TypeError(f"J48 options must be a string or a list of strings, got {options!r}.")
    # Weka quotes values in the lines it writes, and its option arrays hold empty strings.
    words = [word.strip('"') for word in words if word]
    return words[1:] if words and words[0] in _CLASS_NAMES else words


def _read_flags(words: list[str]) -> dict[str, float | None]:
    flags: dict[str, float | None] = {}
    remaining = iter(words)
    for flag in remaining:
        if flag in flags:
            raise ValueError(f"J48 option {flag} is given twice.")
        if flag in _SWITCHES:
            flags[flag] = None
        elif flag in _SETTINGS:
            text = next(remaining, "")
            flags[flag] = _confidence(text) if flag == "-C" else _integer(flag, text)
        else:
            known = ", ".join(sorted([*_SWITCHES, *_SETTINGS]))
            raise ValueError(f"Unknown J48 option {flag!r}. The options are {known}.")
    return flags


def _confidence(text: str) -> float:
    with suppress(ValueError):
        value = float(text)
        # Weka holds both the confidence and its complement in 32 bits.
        if 0 < value < 1 and 0 < 1 - np.float32(value) < 1:
            return value
    raise ValueError(f"J48 option -C needs a number between 3e-8 and 1 - 3e-8, got {text!r}.")


def _integer(flag: str, text: str) -> int:
    least, greatest = _LEAST.get(flag, -(2**31)), 2**31 - 1
    with suppress(ValueError):
        if least <= int(text) <= greatest:
            return int(text)
    raise ValueError(
        f"J48 option {flag} needs a whole number from {least} to {greatest}, got {text!r}."
    )


def _check_combination(flags: dict[str, float | None]) -> None:
    # Weka lets an option through, whatever it comes with, if it restates the default.
    changed = {
        flag for flag, value in flags.items() if value is None or value != _J48_DEFAULTS.get(flag)
    }
    for first, second in _CONFLICTS:
        if {first, second} <= changed:
            raise ValueError(
                f"J48 options {first} and {second} cannot be combined: "
                f"{first} turns off the pruning that {second} sets."
            )
    for flag in ("-N", "-Q"):
        if flag in changed and "-R" not in changed:
            raise ValueError(f"J48 option {flag} needs -R: it sets reduced-error pruning.")
