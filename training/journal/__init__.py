"""Learn from the service's own journal: join its clicks, honour erasures, and retrain."""
