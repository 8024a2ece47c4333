"""From any accepted table, labels and weights to what the compiled core reads."""
