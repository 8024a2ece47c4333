"""The operating point and the curve of held-out scores, as a file's header holds them."""

import math
from typing import Any

import numpy as np

from imbtree._holdout import Curve, OperatingPoint
from imbtree.persistence._file import require
from imbtree.tree import TreeModel

_BY_CUT, _BY_CLASS = ("lowest", "cuts", "recalls", "alarms"), ("rates", "rival_costs")
_SCALARS = ("n_positives", "n_rows", "is_rough")


def write_point(model: TreeModel) -> dict[str, Any]:
    """Return the two fields, or none for a model whose costs say all that it knows."""
    if model._point is None:
        return {}
    record: dict[str, Any] = {"operating_point": model.operating_point_._asdict()}
    if curve := model._held_out_curve():
        record["curve"] = {name: getattr(curve, name).tolist() for name in _BY_CUT + _BY_CLASS}
        record["curve"] |= {name: getattr(curve, name) for name in _SCALARS}
    return record


def read_point(model: TreeModel, record: dict[str, Any]) -> None:
    """Undo `write_point`, on a model that has its classes and costs."""
    if "operating_point" not in record:
        return
    point = OperatingPoint(*(record["operating_point"][name] for name in OperatingPoint._fields))
    is_sound = all(v is None or (type(v) is float and 0 <= v <= 1) for v in point[1:5])
    is_sound &= isinstance(point.objective, str | None) and type(point.note) is str
    require(is_sound and type(point.n_positives) is int, "its operating_point is malformed")
    model._keep_point(point, _read_curve(record["curve"], model) if "curve" in record else None)


def _read_curve(record: dict[str, Any], model: TreeModel) -> Curve:
    sizes = dict.fromkeys(_BY_CUT, len(record["cuts"])) | dict.fromkeys(_BY_CLASS, model.n_classes_)
    fields: dict[str, Any] = {}
    for name, size in sizes.items():
        is_sound = all(type(v) is float and math.isfinite(v) for v in record[name])
        require(is_sound and len(record[name]) == size, f"its curve's {name} are malformed")
        fields[name] = np.array(record[name], float)
    curve = Curve(**fields, positive=model._positive, **{name: record[name] for name in _SCALARS})
    shares = np.concatenate([curve.recalls, curve.alarms, curve.rates])
    steps = np.diff([-curve.lowest, -curve.cuts, curve.recalls, curve.alarms])
    scores = np.append(curve.lowest, curve.cuts)
    is_sound = all(map(np.all, [shares >= 0, shares <= 1, steps >= 0, abs(scores) < 100]))
    is_sound &= all(type(n) is int and 0 < n < 2**63 for n in (curve.n_positives, curve.n_rows))
    is_sound &= type(curve.is_rough) is bool
    is_sound &= curve.rival_costs.min() == 0 < curve.rival_costs.max()
    require(is_sound, "its curve is not one of rising shares")
    return curve
