"""How a fitted model does on later rows, and whether those rows have drifted."""

from imbtree.monitoring._score import Scores, score
