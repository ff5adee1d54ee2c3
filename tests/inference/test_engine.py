import threading

import numpy as np
import pytest
import torch

from contrasort.inference.engine import Engine, inference
from support.methods import tiny_case

ROWS = [[1 + (row + place) % 19 for place in range(1 + row % 40)] for row in range(200)]


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def test_workers_give_each_batch_its_own_embeddings_in_order(four_threads):
    model, seen = tiny_case("sccl")[0], set()
    model.encoder.register_forward_hook(lambda *_: seen.add((threading.get_ident(), torch.get_num_threads())))
    with inference(model):
        found = list(Engine(model, "float32", None)(model.batches(ROWS)))
        assert {threads for thread, threads in seen if thread != threading.get_ident()} == {1}
        for (indices, vectors), (expected, batch) in zip(found, model.batches(ROWS), strict=True):
            assert indices == expected
            np.testing.assert_allclose(vectors, model.embed(**batch), atol=1e-6)
    assert torch.get_num_threads() == 4


def test_a_failure_in_a_worker_is_raised_and_leaves_torch_as_it_was(four_threads):
    model = tiny_case("sccl")[0]
    with pytest.raises(IndexError), inference(model):
        list(Engine(model, "float32", None)(model.batches([*ROWS, [99]])))
    later = []
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert (torch.get_num_threads(), later) == (4, [4])
