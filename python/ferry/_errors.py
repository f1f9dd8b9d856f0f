"""What ferry raises and warns of."""

import re


class Error(Exception):
    """A wrong job, or a failure while running. Its text is the command's message."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(without_lines(message))
        self.status = status  # The command's exit status.

    @property
    def reason(self) -> str:
        """The message without its place."""
        return str(self).split("error: ", 1)[-1]


class JobWarning(UserWarning):
    """One of the command's warnings."""


def printable(text: str) -> str:
    """A file name that is not UTF-8 has lone surrogates, which `print` refuses."""
    return text.encode(errors="backslashreplace").decode()


def without_lines(message: str) -> str:
    """A job that has no file has no lines to point at."""
    return re.sub(r"<job>(:\d+)*: ", "", message)
