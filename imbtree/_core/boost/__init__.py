"""Adds up many small trees, each grown on what the others left unexplained."""
