"""How any header reaches any broker as plain text, by two rules that a receiver can undo.

A name that the broker would act on, or could not carry, is percent-encoded after
`delayqueue-header-`. A value that it could not carry is percent-encoded after `UTF-8''`.
"""

import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from delayqueue.sinks.base import Message

T = TypeVar("T")

NAME_PREFIX = "delayqueue-header-"
VALUE_PREFIX = "UTF-8''"  # as in RFC 8187

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NO_NAME = re.compile("(?!)")


def safe_headers(
    message: Message, *, carry: Callable[[str], T], reserved: re.Pattern[str] = _NO_NAME
) -> dict[str, str | T]:
    """The caller's headers and our own.

    `carry` makes a value fit to travel. `reserved` matches whole names in lower case.
    """
    if not message.headers and message.key is None:  # as most are; only the id is the caller's
        return message.all_headers() | {"delayqueue-id": carry(message.id)}
    if message.headers:
        renamed = {_safe_name(name, reserved): value for name, value in message.headers.items()}
        message = replace(message, headers=renamed)
    headers = message.all_headers()
    if message.key is not None:
        headers["delayqueue-key"] = message.key
    return {name: carry(value) for name, value in headers.items()}


def ascii_value(value: str) -> str:
    """For protocols made of lines, which also drop the spaces around a value."""
    plain = value.isascii() and value.isprintable() and value == value.strip()
    if plain and not value.startswith(VALUE_PREFIX):
        return value
    return VALUE_PREFIX + quote(value, safe="")


def _safe_name(name: str, reserved: re.Pattern[str]) -> str:
    # CGI and its heirs give `Content_Type` and `content-type` the same variable.
    folded = name.lower().replace("_", "-")
    if folded.startswith("delayqueue-") or reserved.fullmatch(folded) or not _TOKEN.fullmatch(name):
        return NAME_PREFIX + quote(name, safe="")
    return name
