"""Predicts and explains with fitted trees."""
