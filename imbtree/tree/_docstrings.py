"""The part of their docstrings that the two trees share."""

SHARED_PARAMETERS = """\
splitter : {"best", "random"}, default="best"
        "random" offers one cut per numeric column, uniform between its extremes at the node.
    max_depth : int, optional
        The most tests between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a fraction. Weights that are
        frequencies count as rows, here and in `min_samples_leaf`.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all the weight in a branch.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns are drawn at each node, as a count, a fraction or a function of their
        number. By default all are searched.
    max_leaf_nodes : int, optional
        The most leaves that the tree may have.
    min_impurity_decrease : float, default=0.0
        The least decrease in impurity, times the node's share of the weight, that a test must
        bring.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning, which follows the tree's own pruning.
    categorical_features : "auto" or array-like, default="auto"
        A mask, indices or names of more columns to treat as nominal. Text, categorical and
        boolean columns always are.
    n_jobs : int, optional
        Threads for fitting and predicting. The tree does not depend on it.
    random_state : int or RandomState, optional
        Used only by `splitter="random"` and `max_features`. Otherwise ties go to the earlier
        column and the lower cut.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as arrays. `help(model.tree_)` describes them.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    pos_label_ : label
        The positive class.
    imbalance_ratio_ : float
        The rows of the largest class over those of the rarest.
    class_costs_ : ndarray of shape (n_classes,)
        The cost of missing a row of each class. Assigning it changes `predict`.
    operating_point_ : OperatingPoint
        The `threshold`, and under a target the `recall`, `precision` and `flagged_share` to expect.
    n_classes_ : int
        The number of classes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the decrease in impurity.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a frame whose names are all strings.
    schema_ : Schema
        The `name`, `kind` and `levels` of each column.
    is_categorical_ : ndarray of bool
        Whether each column is nominal.
    max_features_ : int
        The number of columns drawn at each node.
    n_outputs_ : int
        Always 1."""
