"""The steps of the fold-voting ensemble."""
