"""Events in, scores out: features, the three scorers, the blend and the bundle format."""
