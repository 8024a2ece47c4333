"""Helpers that know nothing of trees. Each module is imported by name, so help stays quick."""
