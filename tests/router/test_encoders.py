import asyncio
import logging
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from agent_reach.jsontext import decode
from agent_reach_common.settings import DEFAULT_MODEL
from agent_reach_router.encoding import progress
from agent_reach_router.encoding.batching import Batcher
from agent_reach_router.encoding.layout import TOKENIZER_FILE, export_dir
from agent_reach_router.encoding.loading import (
    DEFAULT_ENGLISH_MODEL,
    load_cross_encoder,
    load_encoder,
)
from agent_reach_router.encoding.unigram import Unigram
from tests.router.catalogs import STOCK, WEATHER, names, router_in
from tests.support.mesh import run_program
from tests.support.waiting import eventually

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = ["where is my order?", "我的快递到哪了", "导出 csv", "Refund order A-17 in full. " * 5]
REFERENCE = """
import sys, numpy, torch
from sentence_transformers import CrossEncoder, SentenceTransformer
folder, main, english, cross, *texts = sys.argv[1:]
for label, name in ("main", main), ("english", english):
    model = SentenceTransformer(name, device="cpu").float()
    numpy.save(f"{folder}/{label}", model.encode_query(texts, normalize_embeddings=True))
model.save(f"{folder}/model")
pairs = [(texts[0], text) for text in texts]
logits = CrossEncoder(cross, device="cpu").predict(pairs, activation_fn=torch.nn.Identity())
numpy.save(f"{folder}/cross", logits)
"""


@pytest.fixture(scope="module")
async def reference(tmp_path_factory):
    """What sentence-transformers makes of the texts, and a model that it saved."""
    folder = tmp_path_factory.mktemp("reference")
    models = DEFAULT_MODEL, DEFAULT_ENGLISH_MODEL, CROSS_ENCODER
    ran = await run_program(sys.executable, "-c", REFERENCE, folder, *models, *TEXTS)
    assert ran.exit_code == 0, ran.err
    return folder


@pytest.mark.parametrize("which", ["main", "english"])
def test_an_export_agrees_with_its_model_alone_and_in_a_batch(encoders, reference, which):
    encoder, expected = getattr(encoders, which), np.load(reference / f"{which}.npy")

    assert (expected * encoder.documents(TEXTS)).sum(axis=1).min() >= 0.98
    assert (expected * encoder.queries(TEXTS)).sum(axis=1).min() >= 0.98


async def test_the_cross_encoders_export_agrees_with_its_model(reference):
    logits = (await load_cross_encoder(CROSS_ENCODER)).scores(TEXTS[0], TEXTS)

    assert logits == pytest.approx(np.load(reference / "cross.npy"), abs=0.5)


async def test_a_local_folder_routes_with_no_network(reference, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("agent_reach_router.encoding.layout.cache_dir", lambda: tmp_path)
    with caplog.at_level(logging.INFO):
        assert (await load_encoder(str(reference / "model"))).english is None

    async with router_in(tmp_path, model=str(reference / "model")) as mesh:
        await mesh.apply([WEATHER, STOCK])
        found = await (await mesh.client()).route("weather forecast for Paris")

    assert (found.decision, names(found)[0]) == ("MATCH", "weather.forecast")
    assert "converting it to ONNX" in caplog.text


async def test_a_download_reports_its_progress_in_lines(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_INTERVAL_S", 0.01)

    with progress.reporting_growth(tmp_path):
        (tmp_path / "weights.incomplete").write_bytes(bytes(3 * 2**20))
        await eventually(lambda: "3 MiB fetched" in capsys.readouterr().out)


def test_the_small_tokeniser_cuts_text_as_the_librarys_does():
    path = export_dir(DEFAULT_MODEL) / TOKENIZER_FILE
    ours, theirs = Unigram(decode(path.read_bytes())), Tokenizer.from_file(str(path))
    pieces = st.sampled_from([*TEXTS, " ", "word " * 600, "ﬁ①", "𓀀𓀁"]) | st.text()

    @given(st.lists(pieces).map("".join))
    def check(text):
        assert ours.ids(text) == theirs.encode(text).ids

    check()


async def test_requests_that_come_together_or_during_a_run_share_one(encoders):
    batches, may_go_on = [], threading.Event()

    def encode(texts):
        batches.append(texts)
        may_go_on.wait()
        return encoders.main.queries(texts)

    batcher = Batcher(encode)
    together = [batcher.submit(text) for text in TEXTS[:2]]
    await eventually(lambda: batches)
    later = [batcher.submit(text) for text in TEXTS[1:]]
    later[0].cancel()
    may_go_on.set()
    vectors = await asyncio.gather(*later[1:])

    assert all(each.done() for each in together)
    assert batches == [TEXTS[:2], TEXTS[2:]]
    assert (np.array(vectors) * encoders.main.documents(TEXTS[2:])).sum(axis=1).min() > 0.98
