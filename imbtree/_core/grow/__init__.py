"""Sends rows down tests, and builds the tree node by node."""
