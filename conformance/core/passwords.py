"""Keeping a server's password out of all that the kit shows or saves.

A driver may quote its URL in any error, and errors reach messages, reports and files by many ways.
So the password is taken out where an error or a stack first becomes text.
"""

import re
from urllib.parse import quote, unquote, urlsplit

_IN_A_QUERY = re.compile(r"(?:^|[&;])\w*(?:password|passwd|pwd|secret|token)=([^&;]+)", re.I)

_kept: set[str] = set()  # a process has few subjects, so none is ever forgotten


def passwords_in(url: str) -> list[str]:
    parts = urlsplit(url)
    return [each for each in (parts.password, *_IN_A_QUERY.findall(parts.query)) if each]


def keep_secret(url: str) -> None:
    """From now on `hidden` hides this URL's passwords, in this process and in its forks."""
    for written in passwords_in(url):
        plain = unquote(written)
        _kept.update([written, plain, quote(plain, safe=""), repr(plain)[1:-1]])


def hidden(text: str) -> str:
    for password in sorted(_kept, key=len, reverse=True):
        # A scratch server's password may be as short as "a", which must not eat into every word.
        whole_word = r"(?<![^\W_]){}(?![^\W_])" if len(password) < 6 else "{}"
        text = re.sub(whole_word.format(re.escape(password)), "***", text)
    return text
