"""The three trainers. Each takes a `Job`, writes its file into the bundle, and returns a `Trained`."""

import os

# Read when torch is imported. Its ONNX exporter warns of packed sequences, which it exports exactly.
os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
# Idle OpenMP threads spin a hundred times as long by default, which on a busy machine starves the others.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
