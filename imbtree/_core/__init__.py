"""The compiled engine, a module per stage. `imbtree._tree` is its only door."""
