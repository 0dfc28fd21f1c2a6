"""Hotels' details that come after a bundle's own: from `/hotels`, or from an offline caller's hotel file."""
