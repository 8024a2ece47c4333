"""A fast, exact C4.5-style decision tree that finds the rare class."""
