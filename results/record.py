"""What a results folder remembers: `run.json` for people, and `.record.json` for its rows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.configuration.formats import FORMAT_VERSION, check_format
from contrasort.configuration.taxonomy import NONE, Taxonomy, read_path
from contrasort.files.ownership import RECORD, RUN
from contrasort.results.answers import Answer, Renamed, chained, follow, followed
from contrasort.results.checks import Checks
from contrasort.results.counts import Counts, LastWave
from contrasort.results.group_keys import GroupKeys

_MOST_VERSIONS, _LEAST_VERSIONS, _VERSION_ROWS = 20, 3, 400_000


@dataclass(frozen=True)
class Version:
    """A snapshot of the sheet as written. Only a cell that differs from it can be a new answer.

    Earlier versions are kept, as a spreadsheet may save a sheet that it opened several commands ago.

    Attributes:
        ids, keys: Each row's id, and the hash of its item.
        cells: For each column that may take an answer, each row's cell as an index into `values`.
        confidence: In thousandths, by row. Nobody edits it, so it tells the versions apart.
        names: The clusters' names, by id.
        renamed: Groups that were renamed or removed since this version.
        taken: Edits of this version that were already read as answers, by row id, so that none counts twice.
    """

    ids: list[str]
    keys: list[str]
    cells: dict[str, list[int]]
    values: list[str]
    confidence: list[int | None]
    names: list[str] = field(default_factory=list)
    renamed: dict[str, str | None] = field(default_factory=dict)
    taken: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        ids: list[str],
        keys: list[str],
        columns: Mapping[str, Sequence[object]],
        confidence: Sequence[float | None],
        names: Sequence[str],
    ) -> Self:
        places: dict[str, int] = {}
        cells = {
            name: [places.setdefault("" if cell is None else str(cell), len(places)) for cell in column]
            for name, column in columns.items()
        }
        thousandths = [None if value is None else round(1000 * value) for value in confidence]
        return cls(ids, keys, cells, list(places), thousandths, list(names))

    def after(self, renamed: Renamed) -> Self:
        taken = {key: list(follow(tuple(label), renamed)) for key, label in self.taken.items()}
        return replace(self, renamed=chained(self.renamed, renamed), taken=taken)

    def cell(self, column: str, row: int | None) -> str:
        return "" if row is None or column not in self.cells else self.values[self.cells[column][row]]


@dataclass(frozen=True)
class Record:
    """A folder's answers, and the state needed to detect new answers in its sheet.

    Attributes:
        answers: By row id, including deleted rows and those of earlier waves.
        replies, teacher: A teacher's labels by row id, and its name, which a changed taxonomy clears.
        categories: Declared categories, which need no answer to exist, with their descriptions.
        codes: The user's ids of categories.
        validation: The rows of `--validation`.
        fitted: Whether the model was fitted on this folder's rows, so that fitting again loses nothing.
        evaluation: What the report shows of held-out rows.
        keys: The groups' permanent numbers.
        checks: The random sample of these rows.
        counts: Per-label totals of these rows, for comparison with the next wave.
        last_wave: The previous wave, if `update` made this folder.
        versions: Snapshots of the sheet, newest first.
        added: The columns that contrasort has added to the sheet, in any version.
        own_columns: The user's columns in the sheet, each with its name in the input.
        name_column: The column of image names.
        digests: Each file's hash when it was written.
        taken: Hashes of the copies of the sheet that were already read.
    """

    answers: dict[str, Answer] = field(default_factory=dict)
    replies: dict[str, Answer] = field(default_factory=dict)
    teacher: str | None = None
    categories: dict[str, str] = field(default_factory=dict)
    codes: dict[str, str] = field(default_factory=dict)
    validation: dict[str, Answer] = field(default_factory=dict)
    fitted: bool = True
    evaluation: dict[str, Any] | None = None
    keys: GroupKeys = field(default_factory=GroupKeys)
    checks: Checks = field(default_factory=Checks)
    counts: Counts | None = None
    last_wave: LastWave | None = None
    versions: list[Version] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    own_columns: dict[str, str] = field(default_factory=dict)
    name_column: str | None = None
    digests: dict[str, str | None] = field(default_factory=dict)
    taken: list[str] = field(default_factory=list)

    def taxonomy(self) -> Taxonomy | None:
        """The taxonomy of the declared categories and of all that answers name."""
        given = [*self.answers.values(), *self.validation.values()]
        paths = {*map(read_path, self.categories), *(path for answer in given for path in answer.paths)}
        codes = {code: read_path(name) for code, name in self.codes.items() if name in self.categories}
        descriptions = {read_path(name): words for name, words in self.categories.items() if words}
        return Taxonomy(paths, codes, descriptions) if paths else None

    def with_known_replies(self) -> Self:
        """Drop the teacher's replies that name a category which no longer exists."""
        tree = self.taxonomy()
        known = {(NONE,), *(tree.nodes if tree else ())}
        return replace(
            self, replies={key: own for key, own in self.replies.items() if known.issuperset(own.paths)}
        )

    def with_taxonomy(self, tree: Taxonomy) -> Self:
        categories = {" > ".join(node): tree.descriptions.get(node, "") for node in tree.nodes}
        codes = {code: " > ".join(path) for code, path in tree.codes.items()}
        return replace(self, categories=categories, codes=codes)

    def after(self, renamed: Renamed) -> Self:
        """Apply the renames everywhere. A renamed category without a description gets its old name as one."""
        categories: dict[str, list[str]] = {}
        for name, words in self.categories.items():
            if (new := renamed.get(name, name)) is not None:
                old = read_path(name)[-1]
                categories.setdefault(new, []).append(words or old * (old != read_path(new)[-1]))
        return replace(
            self,
            answers=followed(self.answers, renamed),
            replies=followed(self.replies, renamed),
            validation=followed(self.validation, renamed),
            categories={name: ", ".join(filter(None, own)) for name, own in categories.items()},
            codes={code: new for code, name in self.codes.items() if (new := renamed.get(name, name))},
            keys=self.keys.after(renamed),
            checks=self.checks.after(renamed),
            last_wave=self.last_wave and self.last_wave.after(renamed),
            versions=[own.after(renamed) for own in self.versions],
        )

    def with_version(self, version: Version) -> Self:
        count = min(_MOST_VERSIONS, max(_LEAST_VERSIONS, _VERSION_ROWS // max(len(version.ids), 1)))
        return replace(self, versions=[version, *self.versions][:count])

    def write(self, folder: Path) -> None:
        values = {"contrasort": FORMAT_VERSION, **vars(self)}
        (folder / RECORD).write_text(json.dumps(values, default=vars), encoding="utf-8")

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        def answers(name: str) -> dict[str, Answer]:
            return {key: Answer(**own | {"label": tuple(own["label"])}) for key, own in values[name].items()}

        read: dict[str, Any] = {name: answers(name) for name in ("answers", "replies", "validation")}
        read["versions"] = [Version(**own) for own in values["versions"]]
        read["keys"] = GroupKeys(**values["keys"])
        read["checks"] = Checks.from_json(values["checks"])
        read["counts"] = values["counts"] and Counts.from_json(values["counts"])
        read["last_wave"] = values["last_wave"] and LastWave.from_json(values["last_wave"])
        return cls(**{name: read.get(name, values[name]) for name in cls.__dataclass_fields__})


def read_json(path: Path) -> dict[str, Any] | None:
    """Read `run.json` or `.record.json`, of any supported format. None if the file is missing."""
    try:
        values = dict(json.loads(path.read_bytes()))
        version = values["contrasort"]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise damaged(path) from error
    check_format(version, "folder")
    return values


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged or missing. Restore it, or start again from your answers, with `contrasort "
        "train` on a copy of the sheet and `--labels your_answer`."
    )


def write_run(folder: Path, facts: Mapping[str, Any]) -> None:
    text = json.dumps({"contrasort": FORMAT_VERSION, **facts}, indent=2, ensure_ascii=False)
    (folder / RUN).write_text(text + "\n", encoding="utf-8", errors="replace")
