"""Telling a store that turns a second handle away from one that breaks on meeting it."""

import re

from conformance.core.tracebacks import Raised

_BUGS = {
    *("AttributeError", "NameError", "UnboundLocalError", "TypeError", "KeyError", "IndexError"),
    *("AssertionError", "ImportError", "ZeroDivisionError", "RecursionError"),
}
_BUSY_TYPES = re.compile(
    "Lock(?:ed|Error|Exception|Timeout|Held|Not|Failed)|Busy|InUse|AlreadyOpen|BlockingIOError"
    "|SerializationFailure|DeadlockDetected"
)
_BUSY_WORDS = re.compile(
    r"\b(?:locked|busy|in use|already (?:open|opened|held|running|owned)|could not serialize"
    r"|another (?:process|handle|writer|instance|connection|owner|client|\w+ (?:has|holds|owns))"
    r"|(?:held|owned|taken|used|open|opened) (?:by|in|elsewhere)|holds the lock"
    r"|(?:not|cannot|can't|unable to|failed to|waiting for|timed out)\b.{0,30}\block"
    r"|lock\b.*\b(?:not be acquired|timeout|timed out|is held|is taken|exists))\b",
    re.IGNORECASE,
)


def says_busy(error: Raised) -> bool:
    """Whether it says that somebody else has the data."""
    is_lock_file = error.type == "FileExistsError" and "lock" in error.text.rpartition("/")[2]
    says_so = _BUSY_TYPES.search(error.type) or _BUSY_WORDS.search(error.text) or is_lock_file
    return error.type not in _BUGS and bool(says_so)


def is_deliberate(error: Raised) -> bool:
    """Whether a `raise` made it, so that it may be a refusal in other words."""
    last_frame = error.traceback.rpartition('  File "')[2]
    return error.type not in _BUGS and re.search(r"\n +raise ", last_frame) is not None
