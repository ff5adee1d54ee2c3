"""The tables of time and memory. Each function takes the rows of its parts."""

from benchmarks.manual.rows import Lines, Rows, title


def _by_method(rows: Rows, label: str, *measures: str) -> Lines:
    return [
        ["" if place else label, method, *map(rows.where(method=method).cell, measures)]
        for place, method in enumerate(rows.distinct("method"))
    ]


def _with_speed_up(rows: Rows) -> Rows:
    return Rows(row | {"speed_up": 1 / row["seconds_ratio"]} for row in rows.rows)


def processes(bertopic: Rows, embedding_only: Rows) -> Lines:
    measures = ("seconds", "speed_up", "peak_MiB", "acc", "disagreeing_rows")
    return [
        ["Task", "Program", "Seconds", "Speed, to the peer's", "Peak MiB", "ACC", "Rows unlike its model's"],
        *_by_method(_with_speed_up(bertopic), "StackOverflow, count not given", *measures),
        *_by_method(_with_speed_up(embedding_only), "CLINC150, count given", *measures),
    ]


def embedding(texts: Rows, images: Rows) -> Lines:
    return [
        ["Items", "Program", "Items a second", "Ratio"],
        *_by_method(texts, "StackOverflow titles", "texts_per_second", "texts_per_second_ratio"),
        *_by_method(images, "Flower photos", "images_per_second", "images_per_second_ratio"),
    ]


def start_up(rows: Rows) -> Lines:
    return [
        ["Command", "Seconds", "Ratio"],
        *(line[1:] for line in _by_method(rows, "", "seconds", "seconds_ratio")),
    ]


def analysis(rows: Rows) -> Lines:
    lines = [["Set", "Seconds", "Of those, for the analysis", "Share, %"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        share = 100 * own.mean("analysis_seconds") / own.mean("seconds")
        lines.append([title(name), own.cell("seconds"), own.cell("analysis_seconds"), f"{share:.1f}"])
    return lines


def augmenters(rows: Rows) -> Lines:
    return [
        ["Augmenter", "Texts", "CPU seconds"],
        *(line[1:] for line in _by_method(rows, "", "texts", "cpu_seconds")),
    ]


def throughput(*methods: Rows) -> Lines:
    lines = [["Method", "Run", "Batch", "Items a second", "Ratio", "Share of peak FLOP/s, %", "Mean loss"]]
    measures = ("batch", "items_per_second", "items_per_second_ratio", "share_of_peak", "loss")
    return lines + [
        line for rows in methods for line in _by_method(rows, rows.distinct("dataset")[0], *measures)
    ]


def scale(cluster: Rows, predict: Rows, reading: Rows, tree: Rows) -> Lines:
    tasks = {"`cluster`, count found": cluster, "`predict`": predict, "Reading and writing alone": reading}
    lines = [
        [task, case, *map(rows.where(case=case).cell, ("seconds", "peak_MiB"))]
        for task, rows in tasks.items()
        for case in rows.distinct("case")
    ]
    size, peak = f"{tree.cell('nodes')} nodes, {tree.cell('rows')} rows", 1024 * tree.mean("peak_gib")
    return [
        ["Task", "Input", "Seconds", "Peak MiB"],
        *lines,
        ["`train`", size, tree.cell("seconds"), f"{peak:,.0f}"],
    ]


def report(rows: Rows) -> Lines:
    headings = ["Agreement on the map", "In the embedding", "True neighbours in “More like this”"]
    lines = [["Set", "Rows", "Seconds", "MB", *headings]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        agreement = (own.where(method=method).cell("agreement") for method in ("map", "embedding", "codes"))
        lines.append([title(name), *map(own.cell, ("rows", "seconds", "file_mb")), *agreement])
    return lines
