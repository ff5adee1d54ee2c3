"""Finds the headers that mail programs put above a quoted message. Copied into saved models.

Cleaning has already turned line breaks into spaces. To lose no words of the message, a header's value must
look like a date, an address or a name.
"""

import re
from collections.abc import Iterator

_WORD = r"[^\W\d_]{2,12}(?:-feira)?\.?"
_DAY = (
    rf"(?:{_WORD},? )?(?:\d{{1,4}}[-./]\d\d?[-./]\d{{2,4}}"
    rf"|\d\d?\.? (?:de )?{_WORD},? (?:de )?\d{{4}}|{_WORD} \d\d?,? \d{{4}})"
)
_TIME = (
    r",?(?: (?:at|um|à|a las?|às|om|alle(?: ore)?|kl\.?))? \d\d?[:.h]\d\d(?::\d\d)?"
    r"(?: ?[AP]M| Uhr)?(?: (?:GMT|UTC)?[+-]\d\d?:?\d\d| GMT| UTC| CES?T| [ECMPB][SD]T)?"
)
_NAME = r"[A-ZÀ-Þ][^\W\d_]{1,30}(?:,?[ -][A-ZÀ-Þ][^\W\d_]{1,30}){0,2}"
_ADDRESS = r"[\w.+'-]{1,64}@[\w.-]{1,64}\w"
_MAILBOX = rf"(?:(?:[^\s:<>@]{{1,30}} ){{0,4}}(?:\(?< ?|\[mailto:){_ADDRESS} ?[>\]]\)?|{_ADDRESS})"
_PERSON = rf"(?:{_MAILBOX}|{_NAME})"

_FIELD = re.compile(
    r"(?:(?:-{2,12} ?[^\W\d_]+ [^\W\d_]+ ?-{2,12}|_{8,80}|Begin forwarded message:) )?"
    r"(?:(?<!\S)>{1,9} ){0,9}\*?\b(?:"
    r"(?P<sender>From|Von|De|Van|Da|Från|Fra)"
    r"|(?P<subject>Subject|Betreff|Objet|Asunto|Assunto|Onderwerp|Oggetto|Ämne|Emne)"
    r"|(?P<date>Sent|Date|Gesendet|Datum|Envoyé|Enviado el|Enviado|Enviada em|Fecha|Data|Verzonden|Inviato"
    r"|Skickat|Sendt)"
    r"|To|Cc|Bcc|Reply-To|An|À|Para|Aan|A|Till|Til) ?:\*? "
)
_DATE = re.compile(rf"{_DAY}(?:{_TIME})? ?")
_PEOPLE = re.compile(rf"(?:{_PERSON}[;,] ){{0,3}}{_PERSON} ?")
_MAILBOXES = re.compile(rf"{_MAILBOX}(?:[;,] {_MAILBOX})* ?")
_LONGEST_SUBJECT = 200
_ATTRIBUTION = re.compile(
    rf"(?:\b(?:On|Am|Le|El|Em|Op|Il(?: giorno)?|Den) {_DAY}{_TIME},? "
    rf"(?:{_PERSON} (?:wrote|a écrit|escribió|escreveu|ha scritto)|(?:schrieb|schreef|skrev) {_PERSON})"
    rf"|\b(?:{_NAME} )?<{_ADDRESS}> schrieb am {_DAY}{_TIME}) ?:(?: >+(?= ))?"
)
_NAMED = re.compile(rf"(?:: |, |[AP]M )({_NAME})(?= <| \[mailto)")
_GREETING = re.compile(rf"\b(?:Hi|Hello|Dear|Hallo|Bonjour|Hola) {_NAME},")
_SIGNED = re.compile(rf"\b(?:Thanks|Thank you|(?:Best |Kind )?[Rr]egards|Best|Cheers|Sincerely), {_NAME}$")


def mail_headers(text: str) -> Iterator[tuple[int, int]]:
    """The spans of header blocks (`From: … Sent: … To: …`) and lines (`On … wrote:`) in a cleaned text.

    If there are any, the text is an e-mail, so its greetings and signed names are included too.
    """
    if ":" not in text:
        return
    blocks = [*_blocks(text), *([line.span()] for line in _ATTRIBUTION.finditer(text))]
    if not blocks:
        return
    spans = [span for block in blocks for span in block]
    yield from spans
    yield from (greeting.span() for greeting in _GREETING.finditer(text))
    names = {name for span in spans for name in _NAMED.findall(text, *span)}
    for end in (*(block[0][0] for block in blocks), len(text)):
        end -= text.endswith(" ", 0, end)
        if signed := _SIGNED.search(text, max(0, end - 100), end):
            yield signed.span()
        yield from ((end - len(name), end) for name in names if text.endswith(name, 0, end))


def _blocks(text: str) -> Iterator[list[tuple[int, int]]]:
    """The spans of each run of fields that names a sender, and has an address, or a date and a subject.

    A subject says what the message is about, so only its field's name is in the spans.
    """
    fields = [*_FIELD.finditer(text)]
    spans: list[tuple[int, int]] = []
    kinds: set[str | None] = set()
    for field, following in zip(fields, [*fields[1:], None], strict=False):
        start, end, kind = field.end(), following.start() if following else len(text), field.lastgroup
        if kind == "subject":
            value, goes_on = None, end - start <= _LONGEST_SUBJECT
        else:
            value = (_DATE if kind == "date" else _MAILBOXES).match(text, start, end)
            if kind != "date" and following:  # In the last field, a name would run into the message.
                value = _PEOPLE.fullmatch(text, start, end) or value
            goes_on = value is not None and value.end() == end
        spans.append((field.start(), value.end() if value else start))
        kinds |= {kind, "address"} if value and "@" in value[0] else {kind}
        if not (goes_on and following) or following.lastgroup in kinds - {None}:
            if {"sender", "address"} <= kinds or {"sender", "date", "subject"} <= kinds:
                yield spans
            spans, kinds = [], set()
