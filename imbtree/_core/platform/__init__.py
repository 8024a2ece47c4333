"""What every stage shares: arithmetic, vector instructions and Ctrl-C."""
