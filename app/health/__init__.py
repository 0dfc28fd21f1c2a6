"""Signs that rankings have gone bad: what visitors do with them, and what callers send."""
