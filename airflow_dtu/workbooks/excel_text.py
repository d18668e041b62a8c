"""What Excel, and those who write for it, do to the values of a text file."""

import re

PROTECTED, SHORTENED = '="', "E+"
"""A text that holds neither is as it stands."""
_PROTECTED = re.compile(r'\s*="((?:[^"]|"")*)"\s*')
_SHORTENED = re.compile(r"\s*-?[1-9](?:[.,]([0-9]+))?E\+([0-9]{2,3})\s*")
_LONG = 10
"""The exponent from which a number that lacks digits counts as shortened."""


def unprotected(text: str) -> str:
    """`="00123"` keeps Excel from taking a text for a number."""
    match = _PROTECTED.fullmatch(text) if PROTECTED in text else None
    return match[1].replace('""', '"') if match else text


def is_shortened(text: str) -> bool:
    """Whether it is a long number like 4.00638E+12, whose other digits are lost."""
    match = _SHORTENED.fullmatch(text)
    return match is not None and int(match[2]) >= max(_LONG, len(match[1] or "") + 1)
