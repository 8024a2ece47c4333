"""What Dask's workers run."""
