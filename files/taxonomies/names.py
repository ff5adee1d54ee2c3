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
DESCRIPTION = re.compile(rf"(\w+[ _-])?({'|'.join(DESCRIPTIONS)})s?")
OTHER = re.compile(r"(.*[ _])?id|description|notes?|comments?|count|size|seq.*|level|depth")


def role(name: str) -> str:
    """`name` folded, with `parentId` as two words."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
