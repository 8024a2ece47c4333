"""The one way to fit on some rows and score others. It knows nothing of the trees."""
