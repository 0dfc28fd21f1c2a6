"""What each model achieved live: the figures of an A/B test, from the journal."""
