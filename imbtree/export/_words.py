"""How names, levels, thresholds and counts are written for people."""

import datetime as dt
import math
from decimal import Decimal

import numpy as np

from imbtree._data import ColumnKind


def name_text(value: object) -> str:
    """Write a name, level or class on one line, in quotes if it could be misread without them."""
    text = str(value)
    is_plain = text.isprintable() and text == text.strip() and not set(text) & set(",{}")
    return text if text and is_plain and text[0] not in "'\"" else repr(text)


def value_text(value: float, kind: ColumnKind, digits: int | None = None) -> str:
    """Write a number, date or duration so that it reads back exactly.

    Given `digits`, a number keeps that many significant digits, and at least one decimal.
    """
    if kind == "numeric":
        if digits:
            value = float(f"{value:.{max(digits, len(str(int(abs(value)))) + 1)}g}")
        return repr(value + 0.0).removesuffix(".0")
    seconds = Decimal(repr(abs(value) if kind == "duration" else value))
    whole = math.floor(seconds)
    fraction = f"{seconds - whole:f}"[1:].rstrip(".0")
    if kind == "duration":
        text = f"{dt.timedelta(seconds=whole)}{fraction}".removesuffix(", 0:00:00")
        return "-" * (value < 0) + text.replace(",", "")
    return f"{np.datetime64(whole, 's')}{fraction}".removesuffix("T00:00:00").replace("T", " ")


def count_text(count: float) -> str:
    """Write a number of rows, which weights and missing values can make fractional."""
    return f"{count:.2g}" if count < 0.1 else f"{count:.2f}".rstrip("0").rstrip(".")


def percent_text(share: float) -> str:
    """Write a share briefly, but never round it to none or all."""
    gap = min(share, 1 - share)
    decimals = max(0, math.ceil(-math.log10(gap)) - 1) if gap > 1e-9 else 0
    return f"{share:.{decimals}%}"
