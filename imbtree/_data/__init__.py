"""From any accepted table, labels and weights to what the compiled core reads."""

from imbtree._data.checks import FEW_KNOWN, LEAST_EXPECTED, warn_if_reordered, warn_if_unseen
from imbtree._data.columns import (
    Columns,
    align_table,
    describe_table,
    encode_columns,
    learn_columns,
    learn_for_fit,
    nominal_positions,
    read_column,
    take_encoded,
)
from imbtree._data.containers import (
    TableLike,
    as_array,
    as_frame,
    read_series,
    select_columns,
    select_rows,
)
from imbtree._data.encoding import Pooling, encode_levels
from imbtree._data.filled import without_empty_columns
from imbtree._data.levels import LevelCodes
from imbtree._data.profile import Profile, count_gaps
from imbtree._data.schema import Column, ColumnKind, Schema, repeated
from imbtree._data.targets import (
    Targets,
    find_class,
    rarest,
    read_targets,
    read_weights,
    unless_ones,
)
from imbtree._data.values import (
    Factor,
    Level,
    as_core_array,
    as_level,
    factorize,
    is_missing,
    kind_of,
    plain_numbers,
    position_table,
    take_rows,
)
