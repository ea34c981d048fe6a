"""From a snapshot of the labels file to rows in folds."""
