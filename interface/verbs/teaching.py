"""What `train` and `edit` do with `--teacher`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from contrasort.configuration.errors import InputError
from contrasort.results.checks import Pending
from contrasort.results.settings import Settings
from contrasort.steering.teacher.base import Teacher
from contrasort.steering.teacher.opening import open_endpoint
from contrasort.verbs.sorter import Sorter

# The teacher also labels the future random checks, so that a person's answers measure its accuracy too.
_CHECKS_ONE_IN, _MOST_CHECKS = 6, 100


@dataclass(frozen=True)
class Teaching:
    """A teacher whose endpoint has answered a test request, and its options.

    Attributes:
        name: Its model and host only, as the rest of a URL may contain an API key.
        rows, several: `--teacher-rows` and `--teacher-several`.
    """

    teacher: Teacher
    name: str
    rows: int | None
    several: bool


def read_teaching(flags: Mapping[str, Any], settings: Settings) -> Teaching | None:
    """Open the teacher from flags only: a saved folder must not choose where rows are sent."""
    url, model = flags.get("teacher"), flags.get("teacher_model")
    if url is None:
        for name in filter(flags.get, ("teacher_model", "teacher_rows", "teacher_several")):
            raise InputError(f"--{name.replace('_', '-')} needs a teacher. Give its URL with --teacher.")
        return None
    if settings.images or settings.vectors:
        kind = "images" if settings.images else "vectors"
        raise InputError(f"A teacher needs texts for an encoder, and these are {kind}. Leave --teacher out.")
    if settings.preset == "paper":
        raise InputError("The papers have no teacher. Leave out --teacher, or choose another --preset.")
    if settings.kind == "clusters" and flags.get("teacher_several"):
        raise InputError("A row is in one cluster. For several labels, run `contrasort train` on the folder.")
    teacher = open_endpoint(url, model)
    name = f"{model or 'the model'} at {urlsplit(url.strip()).hostname}"
    return Teaching(teacher, name, flags.get("teacher_rows"), bool(flags.get("teacher_several")))


def consult(sorter: Sorter, teaching: Teaching) -> None:
    """Have the teacher label some rows, and learn them. Replies from a different teacher are dropped."""
    from contrasort.steering.teacher.rounds import Consultation, rows_to_teach

    rows, record, seed = sorter.rows, sorter.record, sorter.settings.seed
    if record.teacher != teaching.name:
        sorter.record = replace(record, replies={}, teacher=teaching.name)
    most, checks = rows_to_teach(rows.names, teaching.rows), record.checks
    pending = Pending(rows.ids, [text or None for text in rows.names], sorter.answers())
    wanted = min(most // _CHECKS_ONE_IN, _MOST_CHECKS) - sum(key in pending.answered for key in checks.drawn)
    if wanted > 0 and len(pending.waiting) > len(pending.answered):
        checks = checks.with_drawn(rows.ids, (rows.ids[row] for row in checks.next(pending, wanted, seed)))
    place = {key: row for row, key in enumerate(rows.ids)}
    drawn = [place[key] for key in checks.drawn if key in place]
    sheet, tree = sorter.lesson()
    before = sorter.replies()
    asked = Consultation(sheet, tree, sorter.tutor_settings(), drawn, dict(before), teaching.several)
    asked.ask(teaching.teacher, most)
    # Among copies of a text, store the reply on a check if there is one, or else on the first row.
    row_of_text = {rows.names[row]: row for row in reversed([*drawn, *range(len(rows))])}
    new = {rows.ids[row_of_text[text]]: own for text, own in asked.replies.items() if text not in before}
    sorter.record = replace(sorter.record, replies=sorter.record.replies | new, checks=checks)
    sorter.learn_replies(asked, has_new=bool(new))
