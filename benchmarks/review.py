"""How long a person waits in `contrasort review`, over HTTP, and what its server holds. For Linux."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from benchmarks.data import load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.timing import CONTRASORT
from contrasort.files.tables import RowWriter, Table, read_table

Send = Callable[..., dict[str, Any]]
Waits = Iterator[tuple[float, float | None]]
_ANSWERS, _MOVES, _LABELLED = 100, 20, 200


def _send(address: str, route: str, **body: Any) -> dict[str, Any]:
    data, headers = json.dumps(body).encode() if body else None, {"Content-Type": "application/json"}
    request = Request(address.replace("?", f"{route}?"), data, headers)
    with build_opener(ProxyHandler({})).open(request) as response:
        return dict(json.load(response))


@contextmanager
def _served(folder: Path, facts: Row) -> Iterator[Send]:
    command, began = [sys.executable, *CONTRASORT, "review", str(folder), "--no-browser"], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().strip()
            facts["start_seconds"] = time.perf_counter() - began
            yield partial(_send, address)
            status = Path(f"/proc/{server.pid}/status").read_text()
            facts["peak_MiB"] = int(status.partition("VmHWM:")[2].split()[0]) / 1024
        finally:
            server.send_signal(signal.SIGTERM)


def _wait(send: Send, **answer: Any) -> tuple[float, float | None]:
    """The seconds until the answer is taken, and until it is learnt, if it set off any learning."""
    began = time.perf_counter()
    learning, taken = send("answer", **answer)["learning"], time.perf_counter() - began
    while learning and send("state")["learning"]:
        time.sleep(0.02)
    return taken, time.perf_counter() - began if learning else None


def _label(send: Send, truth: list[str], count: int) -> Waits:
    """First each lesson is waited for. Then the answers come five a second, so some meet a busy server."""
    for number in range(count):
        row = send("state")["question"]["row"]
        answer = {"do": "label", "rows": [row], "paths": [[truth[row]]]}
        if 2 * number < count:
            yield _wait(send, **answer)
        else:
            began = time.perf_counter()
            while not send("answer" if answer else "state", **answer)["question"]:
                answer = {}
            yield time.perf_counter() - began, None
            time.sleep(0.2)


def _move(send: Send, folder: Path, count: int) -> Waits:
    names, generator = read_table(folder / "assignments.csv").column("cluster_name"), np.random.default_rng(0)
    for row, other in generator.integers(len(names), size=(count, 2)).tolist():
        yield _wait(send, do="move", rows=[row], to=names[other])


def waits(plan: Plan) -> Iterator[Row]:
    """`review` on StackOverflow's titles: labelling after 200 random labels, and moving random rows."""
    texts, truth = load_texts(plan.data, "stackoverflow", 400 if plan.quick else None)
    labels = [f"topic {label}" for label in truth]
    known = np.random.default_rng(0).permutation(len(texts)) < _LABELLED
    with tempfile.TemporaryDirectory() as name:
        source = Path(name) / "rows.csv"
        with RowWriter(source) as writer:
            tags = np.where(known, labels, "").tolist()
            writer.write(Table(["text"], [[text] for text in texts]), {"tag": tags})
        for command, flags in ("train", ["--labels", "tag"]), ("cluster", []):
            out, facts = Path(name) / command, {"case": command, "rows": len(texts)}
            flags += ["--text", "text", "--preset", "fast", "--out", str(out)]
            subprocess.run([sys.executable, *CONTRASORT, command, source, *flags], check=True)
            with _served(out, facts) as send:
                found = _label(send, labels, _ANSWERS) if command == "train" else _move(send, out, _MOVES)
                taken, learnt = ([wait for wait in own if wait] for own in zip(*found, strict=True))
            for measure, seconds in ("answer", taken), ("learning", learnt):
                facts |= {f"{measure}_median": float(np.median(seconds)), f"{measure}_longest": max(seconds)}
            yield facts
