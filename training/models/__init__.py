"""The three trainers. Each takes a `Job`, writes its file into the bundle, and returns a `Trained`."""

import os
import sys
from pathlib import Path

# Read when torch is imported. Its ONNX exporter warns of packed sequences, which it exports exactly.
os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
# Idle OpenMP threads spin a hundred times as long by default, which on a busy machine starves the others.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# On macOS, torch and the forests' libraries each load an OpenMP runtime of their own, and two crash once
# either starts a thread. So none may, unless DYLD_LIBRARY_PATH makes them all load the same.
if sys.platform == "darwin":
    _folders = filter(None, os.environ.get("DYLD_LIBRARY_PATH", "").split(":"))
    if not any(Path(folder, "libomp.dylib").exists() for folder in _folders):
        os.environ["OMP_THREAD_LIMIT"] = "1"  # unlike OMP_NUM_THREADS, no library can raise it
