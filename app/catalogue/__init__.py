"""The live catalogue. A change goes to the store, and each machine follows the store into a copy."""
