"""Who has been erased, and the removal of their lines."""

from ranker.erasures import Erased, find_erased, remove_erased

__all__ = ["Erased", "find_erased", "remove_erased"]
