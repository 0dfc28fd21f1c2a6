"""From a log to what the models learn from: examples, labels, weights, the split, statistics and shards."""
