"""Spells identifiers as an encoder has seen words written."""

import regex

_BREAKS = regex.compile(r"_+|(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})")


def spell_out(name: str) -> str:
    """`PayBill` and `pay_bill` as words. `iPhone` and `DVDs` stay whole."""
    return " ".join(_BREAKS.sub(" ", name).split()) or name
