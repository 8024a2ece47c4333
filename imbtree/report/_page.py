"""Fills the page's template. It is given sums alone, and no row."""

import base64
import hashlib
import math
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from imbtree._utils.extras import import_extra
from imbtree.export import name_text, percent_text

_LONGEST_NAME = 60
_LISTED_SHARES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.5


def render(**facts: Any) -> str:
    """Return the page. Jinja escapes every value, and its `tojson` does so inside a script."""
    jinja2 = import_extra("jinja2", "report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("imbtree.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"name": short_name, "cases": _cases, "percent": _percent}
    environment.tests["nan"] = math.isnan
    script = (files("imbtree.report") / "templates/slider.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("page.html").render(script=script, digest=digest, **facts)


def slider_steps(counts: pd.DataFrame) -> list[dict[str, Any]]:
    """Return each threshold's figures, with the text to show for them."""
    writers: dict[str, Any] = dict.fromkeys(["flagged", "caught", "missed", "false_alarms"], _cases)
    writers |= dict.fromkeys(["share", "precision", "recall"], _percent)
    return [
        {
            "share": round(step["share"], 6),
            "recall": round(step["recall"], 4),
            "text": {key: write(step[key]) for key, write in writers.items()}
            | {"threshold": repr(step["threshold"]).removesuffix(".0")},
        }
        for step in counts.to_dict("records")
    ]


def listed_steps(counts: pd.DataFrame, budget: float) -> list[dict[str, Any]]:
    """Return the steps nearest to some round shares, for paper and for readers with no script."""
    gaps = np.subtract.outer([*_LISTED_SHARES, budget], counts["share"].to_numpy())
    return slider_steps(counts.iloc[np.unique(abs(gaps).argmin(axis=1))])


def short_name(value: object) -> str:
    text = name_text(value)
    return text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}\N{HORIZONTAL ELLIPSIS}"


def _cases(count: float) -> str:
    """Write a number of cases, which weights can make fractional and tiny."""
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def _percent(share: float) -> str:
    if math.isnan(share):
        return "\N{EN DASH}"
    if 0.99 < share < 1 - 1e-9:  # more nines would only distract
        return f"{share:.1%}" if share < 0.999 else ">99.9%"
    return percent_text(share)
