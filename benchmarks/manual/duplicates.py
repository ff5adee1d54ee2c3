"""The table of planted copies."""

from benchmarks.manual.rows import Lines, Rows, title


def planted(rows: Rows) -> Lines:
    lines = [["Set", "Method", "Planted", "Precision", "Recall", "Unplanted rows marked"]]
    for name in rows.distinct("dataset"):
        for method in rows.distinct("method"):
            own = rows.where(dataset=name, method=method)
            shares = (f"{100 * own.mean(measure):.1f}" for measure in ("precision", "recall"))
            lines.append([title(name), method, own.cell("planted"), *shares, own.cell("unplanted_marked")])
    return lines
