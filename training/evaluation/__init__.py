"""How well a bundle ranks: offline, in folds, and through a running service."""
