"""Parameter checks, threads, optional imports and atomic writes."""
