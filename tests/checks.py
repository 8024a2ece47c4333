"""Which of scikit-learn's estimator checks may fail, and why."""


def excused_checks(estimator):
    if getattr(estimator, "weight_kind", None) == "frequency":
        return {}
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "relative weights are not copies of rows")
