"""Writing the journal: the service's own traffic, kept for training and for comparing models."""
