"""Finds the best test for one node."""
