"""The table, its ranks, the target and the rules of a fit."""
