# The rules of each stage of a fit. "Rows" are raw weights, and a "weight" includes class factors.
# An estimator names those that it needs in one dict; `rules.pyx` has the defaults of the rest.

from libc.stdint cimport uint64_t


cdef struct SplitRules:
    bint gain_ratio  # choose columns by C4.5's rules, not by gain alone
    bint gini
    bint random_cuts
    int nominal_test  # a Kind
    int max_features
    double mdl  # the part of log2(admissible cuts) that a cut is charged
    double tie  # by how much a later test must win
    double min_gap  # between the neighbours of a cut
    double many_levels  # columns with this many levels stay out of the mean gain
    double level_bits  # the gain that each level beyond two shows by chance
    double balance  # a node weighs class c by (its rows there + 1) ^ -balance; 0 keeps the factors
    double coverage  # a branch weighs at least this x sqrt(all rare rows) rare rows
    double min_leaf_weight
    double side_share  # of the known weight, on each side of a numeric cut, up to 25
    double max_unfavoured  # rows that are always enough for a branch without the node's own class
    bint learn_gaps  # missing values take one branch where their classes stand out
    double gap_bits  # by so many bits
    # A threshold may move past shift x (shift_ratio x f ^ shift_locality - 1) common rows, where
    # f is the node's ratio of class factors.
    double shift
    double shift_ratio
    double shift_locality
    bint tidy  # make each threshold the shortest decimal that splits the rows alike

cdef struct GrowRules:
    int max_depth
    double min_split  # rows
    double min_leaf  # rows
    double min_leaf_rows  # under relative weights, real rows
    double min_leaf_mass  # and weight times class scale
    double min_decrease  # of weight x impurity
    bint whole_missing  # gaps with no branch of their own take the heavier of two, not both
    int oversampled  # a class, or -1; if set, that branch is the one with more rows of the others
    uint64_t seed

cdef enum Pruning:  # how the risk of a leaf is estimated; mirrored by the estimators' enum
    UNPRUNED
    PESSIMISTIC
    COVERAGE
    HELD_OUT

cdef struct PruneRules:
    int pruning
    bint collapse
    bint raising
    int n_folds
    double confidence
    double deviate  # the normal quantile at 1 - confidence
    double top_cost  # coverage pruning counts no class as dearer
    double cost_bits  # the price of a row at that cost
    double leaf_bits  # and of a leaf
    int max_leaves  # 0 for no limit
    double ccp_alpha

cdef struct FinishRules:
    bint snap  # lower each threshold to a value in the data
    double smoothing  # extra rows of each class that divide at a test as all rows do
    bint laplace
    bint seen_only  # a node never predicts a class of which it has no row

cdef struct Tuning:  # choices between equivalent paths, which change the speed and never the tree
    double rows_per_counted_value  # a numeric column with at least this many is counted
    double cells_per_inherited_bin  # a smaller child counts afresh
    Py_ssize_t min_shared_cells  # a smaller node is left to one thread


cdef dict with_defaults(dict rules)
