"""Turns a pruned tree into thresholds, probabilities and arrays."""
