"""Guess a first site file from a site's own tables, for `aha site`."""
