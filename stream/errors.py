"""Failures that are reported as one line, each with its exit status."""


class SonowatchError(Exception):
    """The work ended early; what was found so far is kept."""

    exit_status = 1


class InputError(SonowatchError):
    """A file, pack or argument cannot be used."""

    exit_status = 2
