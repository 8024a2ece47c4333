"""What the selector, the per-class classifier and the tuner are made of."""
