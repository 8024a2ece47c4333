"""What every stage shares: arithmetic, Ctrl-C, and all that depends on the compiler."""
