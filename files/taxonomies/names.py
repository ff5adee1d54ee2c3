"""What the columns of a taxonomy's table, or the keys of its JSON, are called. Match them with `role`."""

import re

from contrasort.files.tables.text import fold

CODE = r"[A-Za-z]{0,4}[-_]?\d[\w.–-]*?"
PATHS = re.compile(r"([^>]*[ _])?(paths?|labels?|category|categories|taxonomy|class|name|level[ _]?1)")
CHILD = ("child", "node", "name", "category", "label", "title")
ID = re.compile(r"(.*[ _])?(id|code)")
PARENT = re.compile(r"parent([ _-]?(category|node|class|topic|label))?([ _-]?(id|code|name))?")
LEVEL = re.compile(r"(level|lvl|l|cat|category|tier)[ _-]?\d+")
DESCRIPTIONS = ("description", "definition", "desc", "meaning", "notes", "note")
_HEADINGS = ("category", "subcategory", "label", "path", "id")
DESCRIPTION = re.compile(rf"(\w+[ _-])?({'|'.join(DESCRIPTIONS)})s?")
SUBLEVEL = re.compile(r"(?!subject)(sub|child).*")
# A codebook's metadata columns, which are never levels.
OTHER = re.compile(
    r"(.*[ _])?(id|owner|status|priority|colou?r|examples?|quotes?|keywords?|criteria|alias)|"
    r"description|notes?|comments?|count|size|seq.*|level|depth|when (not )?to use"
)


def is_column_name(name: str) -> bool:
    """Whether `name` heads a column of a taxonomy's table, and would hardly be a category."""
    return name in DESCRIPTIONS or bool(PARENT.fullmatch(name) or LEVEL.fullmatch(name) or name in _HEADINGS)


def role(name: str) -> str:
    """`name` folded, with `parentId` as two words."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
