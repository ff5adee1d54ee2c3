"""The table of the built-in names."""

from benchmarks.manual.rows import Lines, Rows, title


def phrases(rows: Rows) -> Lines:
    def figures(own: Rows) -> list[str]:
        return [
            f"{100 * own.mean('one_phrase'):.0f}",
            *(f"{own.mean(name):.3f}" for name in ("name", "keywords")),
        ]

    lines = [["Set", "The three largest clusters", "One phrase, %", "Cosine: name", "Three keywords"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        lines.append([title(name), "; ".join(own.values("names")[0][:3]), *figures(own)])
    return [*lines, ["**Mean**", "", *figures(rows)]]
