"""The rules that an estimator does not name: a plain tree, with everything else switched off."""

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY

from ..platform.common cimport SUBSET

# Module variables start as zeros, and a struct turns into a dict of its fields.
cdef SplitRules split
cdef GrowRules grow
cdef PruneRules prune
cdef FinishRules finish
split.nominal_test, split.max_features, grow.max_depth = SUBSET, INT_MAX, INT_MAX
split.tie, split.many_levels, grow.oversampled = 1e-10, INFINITY, -1
cdef dict DEFAULTS = dict(split) | dict(grow) | dict(prune) | dict(finish)
DEFAULTS["directions"] = ()  # as in `Problem`


cdef dict with_defaults(dict rules):
    cdef dict complete = DEFAULTS | rules
    if len(complete) > len(DEFAULTS):
        raise TypeError(f"There are no such rules as {sorted(rules.keys() - DEFAULTS.keys())}.")
    return complete
