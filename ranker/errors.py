"""Failures that the user can fix."""


class AhaError(Exception):
    """Its message names the cause and the fix. The command line prints it without a traceback."""


class BundleError(AhaError):
    """A bundle is missing, damaged, or not for this version of the code."""
