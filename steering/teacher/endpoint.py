"""A language model at an OpenAI-compatible endpoint, as the teacher."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, Path
from contrasort.runtime.chat import ChatClient
from contrasort.runtime.console import progress_bar
from contrasort.runtime.responses import Cause, Failure, Reply
from contrasort.steering.teacher.base import Brief, Question, Teacher
from contrasort.steering.teacher.prompts import ROOM, TEXT_LENGTH, Batch, Prompter, count_tokens
from contrasort.steering.teacher.replies import ReplyReader
from contrasort.steering.teacher.reply_cache import ReplyCache

logger = logging.getLogger(__name__)

_SIZES = (20, 5, 1)  # Rows in a batch, at each try.
_LARGEST_PART = 320
_LEAST_ROOM = 500
_MOST_STUCK = 2  # If the server fails or hangs on more rows than this, it is taken to be broken.
_OF_A_BATCH = (Cause.REFUSED, Cause.LATE, Cause.BROKEN)  # A smaller batch may succeed.
_CONTEXT = "give the model a larger context, which for Ollama is OLLAMA_CONTEXT_LENGTH"


@dataclass
class _Part:
    """Rows that go through all their tries before any others are sent. Texts are the keys."""

    brief: Brief
    reader: ReplyReader
    cache: ReplyCache
    bar: Any
    questions: Sequence[Question]
    labels: dict[str, list[Path]]
    failures: dict[str, Failure] = field(default_factory=dict)  # At each row's latest try.

    def is_hopeless(self) -> bool:
        return 10 * sum(map(bool, self.labels.values())) <= len(self.questions)


class EndpointTeacher(Teacher):
    def __init__(self, url: str, model: str | None) -> None:
        self._client = ChatClient(url, model, role="teacher")
        self._host = self._client.endpoint.host
        self._room = ROOM
        self._caches: dict[object, ReplyCache] = {}
        self._used: Counter[str] = Counter()
        self._tried, self._answered = Counter[int](), Counter[int]()  # Rows, by the size of batch.

    def check(self) -> None:
        """Refuse a dead endpoint or a bad key. No rows are sent, and no tokens used."""
        if failure := self._client.probe():
            raise InputError(f"Cannot use the teacher: {failure.reason}.")

    def announce(self, brief: Brief, sample: Sequence[Question], most: int) -> None:
        batches = list(Prompter(brief, self._room).batches(sample, _SIZES[0]))
        # A last batch that is not full would overstate each row's share of the categories.
        batches = batches[:-1] or batches
        rows = sum(len(batch.questions) for batch in batches)
        tokens = sum(count_tokens(batch.prompt.text) for batch in batches) * most / max(rows, 1)
        examples = f" and up to {len(brief.examples):,} of your answers" if brief.examples else ""
        self._client.endpoint.announce(
            f"up to {most:,} rows, cut to {TEXT_LENGTH:,} characters, with the categories{examples} "
            f"(about {float(f'{tokens:.2g}'):,.0f} tokens)"
        )

    def label(self, brief: Brief, questions: Sequence[Question]) -> list[list[Path]]:
        reader, cache = ReplyReader(brief), ReplyCache(self._host, self._client.model, brief)
        cache = self._caches.setdefault(cache.path, cache)
        waiting = list({question.text: question for question in questions}.values())
        labels: dict[str, list[Path]] = {}
        with progress_bar("Asking the teacher", total=len(waiting), unit="row") as bar:
            while waiting:
                # One batch first, and more as replies prove valid, so that a useless teacher costs little.
                count = min(_SIZES[0] + self._used["valid"], _LARGEST_PART)
                some, waiting = waiting[:count], waiting[count:]
                known = cache.read([question.text for question in some])
                self._count(known, bar)
                self._used["from disk"] += len(known)
                part = _Part(brief, reader, cache, bar, some, known)
                self._label_part(part)
                labels |= part.labels
        return [list(labels[question.text]) for question in questions]

    def finish(self) -> None:
        used = self._used
        if used["rows"] or used["requests"]:
            logger.info(
                "Teacher: %s rows, %s of them from disk and %s without a valid reply. "
                "Requests: %s. Tokens: %s%s in, %s out.",
                *(f"{used[name]:,}" for name in ("rows", "from disk", "invalid", "requests")),
                *("about " if used["estimated"] else "", f"{used['in']:,}", f"{used['out']:,}"),
            )

    def _label_part(self, part: _Part) -> None:
        for size in _SIZES:
            if size > 1 and self._tried[size] > _SIZES[0] and 4 * self._answered[size] < self._tried[size]:
                continue  # This model cannot cope with so many rows at once.
            waiting = [question for question in part.questions if question.text not in part.labels]
            while too_long := self._try(part, waiting, size):
                self._shorten_prompts(part.brief, min(count_tokens(own.prompt.text) for own in too_long))
                waiting = [question for batch in too_long for question in batch.questions]

        left = [question.text for question in part.questions if question.text not in part.labels]
        failures = [part.failures[text] for text in left if text in part.failures]
        stuck = [failure for failure in failures if failure.cause is not Cause.REFUSED]
        has_worked = self._used["valid"] > 0
        if len(stuck) > (_MOST_STUCK if has_worked else 0):
            raise self._stopped(stuck[-1].reason)
        if left and part.is_hopeless() and len(part.questions) >= (10 if has_worked else 3):
            raise self._stopped(
                failures[-1].reason
                if 2 * len(failures) > len(left)
                else f"{self._host} gave no valid label for {len(left)} of {len(part.questions)} rows, even "
                "one at a time; choose a stronger model with --teacher-model"
            )
        # A server's error is no reply, so a later run asks again.
        part.cache.write({text: [] for text in left if _is_final(part.failures.get(text))})
        self._count({text: [] for text in left}, part.bar)
        part.labels |= {text: [] for text in left}

    def _try(self, part: _Part, questions: Sequence[Question], size: int) -> list[Batch]:
        """Ask about each row once, and return the batches whose prompt was too long."""
        too_long: list[Batch] = []
        fatal = None
        for batch, outcome in self._ask(list(Prompter(part.brief, self._room).batches(questions, size))):
            texts = [question.text for question in batch.questions]
            if isinstance(outcome, Failure) and outcome.cause is Cause.TOO_LONG:
                too_long.append(batch)
                continue
            self._tried[size] += len(texts)
            if isinstance(outcome, Failure):
                part.failures |= dict.fromkeys(texts, outcome)
                fatal = fatal if outcome.cause in _OF_A_BATCH else outcome
                continue
            read = part.reader.read(outcome.text, len(texts), cut=outcome.cut)
            self._answered[size] += len(read)
            labels = {texts[n - 1]: own for n, own in read.items() if batch.takes_none or own != [(NONE,)]}
            if size == _SIZES[-1] and not part.is_hopeless():
                labels.setdefault(texts[0], [])
            part.cache.write(labels)
            part.labels |= labels
            for text in texts:
                part.failures.pop(text, None)
            self._count(labels, part.bar)
        if fatal:  # Raised late, so that the replies to requests in flight are saved first.
            raise self._stopped(fatal.reason)
        return too_long

    def _ask(self, batches: Sequence[Batch]) -> Iterator[tuple[Batch, Reply | Failure]]:
        for place, outcome in self._client.ask([batch.prompt for batch in batches]) if batches else ():
            if isinstance(outcome, Reply):
                self._used["requests"] += 1
                self._used["estimated"] += not outcome.prompt_tokens
                self._used["in"] += outcome.prompt_tokens or count_tokens(batches[place].prompt.text)
                self._used["out"] += outcome.reply_tokens or count_tokens(outcome.text)
                if outcome.prompt_cut:
                    outcome = Failure(_CONTEXT, Cause.TOO_LONG)
            yield batches[place], outcome

    def _shorten_prompts(self, brief: Brief, too_many_tokens: int) -> None:
        showed_all = Prompter(brief, self._room).shows_all
        if self._room <= _LEAST_ROOM:
            raise self._stopped(f"even a short prompt is too long for {self._host}; {_CONTEXT}")
        self._room //= 2
        while self._room > max(too_many_tokens, _LEAST_ROOM):
            self._room //= 2
        if showed_all and not Prompter(brief, self._room).shows_all:
            logger.warning(
                "Not all categories fit into a prompt at %s, so the teacher sees each row's likeliest. "
                "To show it all, %s.",
                *(self._host, _CONTEXT),
            )

    def _count(self, labels: dict[str, list[Path]], bar: Any) -> None:
        valid = sum(map(bool, labels.values()))
        self._used.update(rows=len(labels), valid=valid, invalid=len(labels) - valid)
        bar.set_postfix_str(f"{self._used['in'] + self._used['out']:,} tokens", refresh=False)
        bar.update(len(labels))

    def _stopped(self, reason: str) -> InputError:
        is_kept = self._used["valid"] and all(cache.usable for cache in self._caches.values())
        kept = " The replies so far are on disk, so another run goes on from there." if is_kept else ""
        return InputError(f"Cannot use the teacher: {reason}.{kept}")


def _is_final(failure: Failure | None) -> bool:
    return failure is None or failure.cause is Cause.REFUSED
