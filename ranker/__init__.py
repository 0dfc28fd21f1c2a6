"""Events in, scores out: features, the three scorers, the blend and the bundle format."""

import sys

if sys.platform == "win32":  # here, because every command imports this before anything that Windows lacks
    raise SystemExit("Error: aha does not run on Windows. Use WSL 2, or Docker as in docs/deploying.md.")
