"""Finds the headers that mail programs put above a quoted message. It travels with a saved model."""

import re
from collections.abc import Iterator

_FROM = "From|Von|De|Van|Da|Från|Fra"
_SUBJECT = "Subject|Betreff|Objet|Asunto|Assunto|Onderwerp|Oggetto|Ämne|Emne"
_OTHERS = (
    "Sent|Date|To|Cc|Bcc|Reply-To|Gesendet|Datum|An|Envoyé|À|Enviado el|Enviado|Enviada em|Fecha|Data|Para|"
    "Verzonden|Aan|Inviato|A|Skickat|Till|Sendt|Til"
)
_QUOTES = r"(?:>+ )*"
# Line breaks are spaces by now, so a field ends where the next begins.
_NEXT = rf" {_QUOTES}\*?(?:{_OTHERS}|{_SUBJECT}) ?:"
_FIELD = rf"{_NEXT}(?:(?!{_NEXT}).){{0,400}}(?={_NEXT})"
_ADDRESS = r"(?: [^\s:<>@]+){0,5} <?[^\s<>]+@[^\s<>]+>?[;,]?"
_YEAR = r".{0,40}?\d{4}(?:.{0,6}?\d:\d\d(?::\d\d)?(?: ?[AP]M)?(?: [+-]\d{4})?)?"
_BANNER = r"-{2,} ?[^\W\d_]+ [^\W\d_]+ ?-{2,} |_{8,} |Begin forwarded message: "
# The subject says what the message is about, so only its field's name goes.
_BLOCK = re.compile(
    rf"(?:{_BANNER})?{_QUOTES}\*?\b(?:{_FROM}) ?:(?:(?!{_NEXT}).){{0,200}}(?P<fields>(?:{_FIELD})+)"
    rf"(?: {_QUOTES}\*?(?:{_SUBJECT}) ?:\*?|{_NEXT}(?:(?:{_ADDRESS})+|{_YEAR})?)"
)
_OWN_SUBJECT = re.compile(rf"(?:{_SUBJECT}) ?:\*?(.*?)(?={_NEXT}|$)")
_ATTRIBUTION = re.compile(
    r"\b(?:On|Am|Le|El|Em|Op|Il) (?=.{0,40}?\d)(?:(?![!?] ).){6,60}?\d[:.h]\d\d.{0,100}?"
    r"(?:wrote|a écrit|escribió|escreveu|ha scritto|(?:schrieb|schreef) [^:]{1,100}) ?:(?: >+(?= ))?"
)
_NAME = r"[A-ZÀ-Þ][^\W\d_]+(?: [A-ZÀ-Þ][^\W\d_]+){0,2}"
_NAMED = re.compile(rf"(?:(?:{_FROM}) ?: |, |[AP]M )({_NAME})(?= <| \[mailto)")
_GREETING = re.compile(rf"\b(?:Hi|Hello|Dear|Hallo|Bonjour|Hola) {_NAME},")
_SIGNED = re.compile(rf"\b(?:Thanks|Thank you|(?:Best |Kind )?[Rr]egards|Best|Cheers|Sincerely), {_NAME} ?$")


def mail_headers(text: str) -> Iterator[tuple[int, int]]:
    """Where a cleaned text has a block such as `From: … Sent: … To: …`, or a line such as `On … wrote:`.

    Such a text is a mail, so its greetings, and its senders' names where they sign, count too.
    """
    blocks, lines = ([*pattern.finditer(text)] if ":" in text else [] for pattern in (_BLOCK, _ATTRIBUTION))
    if not (blocks or lines):
        return
    for block in blocks:
        subject = _OWN_SUBJECT.search(text, *block.span("fields"))
        edges = [block.start(), *(subject.span(1) if subject else ()), block.end()]
        yield from zip(edges[::2], edges[1::2], strict=True)
    yield from (found.span() for found in (*lines, *_GREETING.finditer(text)))
    names = tuple(name for header in (*blocks, *lines) for name in _NAMED.findall(header[0]))
    for end in (*(header.start() for header in (*blocks, *lines)), len(text)):
        before = text[:end].rstrip()
        if signed := _SIGNED.search(before, max(0, end - 100)):
            yield signed.span()
        yield from ((len(before) - len(name), len(before)) for name in names if before.endswith(name))
