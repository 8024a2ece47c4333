"""Comparing learners on a table, for the command line and the study."""
