import copy
import json
import random

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

import churnlens as cl
from churnlens.api.model import Model
from churnlens.errors import FileError, ModelFileError
from churnlens.models.file import FORMAT_VERSION
from tests.models.invented import KINDS, PROMISE, STORED, awkward_customers, customers, model_of

CURRENT = STORED / f"version_{FORMAT_VERSION}"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_saved_one(kind, tmp_path):
    model, new = model_of(kind), awkward_customers()
    model.save(tmp_path / "model.json")
    loaded = cl.load(tmp_path)
    assert_array_equal(loaded.predict(new), model.predict(new))
    assert loaded.explain(new).equals(model.explain(new))
    assert loaded.drift(new) == model.drift(new)
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "model.json").read_bytes()


def test_a_loaded_model_keeps_its_findings(tmp_path):
    model = model_of("linear")
    model.save(tmp_path / "model.json")
    assert "incomplete_rows" in [finding.code for finding in model.findings]
    assert [(f.code, f.column, f.severity, f.message) for f in cl.load(tmp_path).findings] == [
        (f.code, f.column, f.severity, f.message) for f in model.findings
    ]


def test_an_undefined_promise_survives_saving(tmp_path):
    undefined = replace(PROMISE, auc=np.nan, auc_low=np.nan, auc_high=np.nan)
    Model(replace(model_of("flexible")._trained, promise=undefined)).save(tmp_path / "model.json")
    assert cl.load(tmp_path).score(customers(300)).results()["performance"]["promised_auc"] is None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_files_give_their_stored_scores(kind, version):
    expected = STORED / f"version_{version}" / "expected.csv"
    model = cl.load(expected.with_name(f"{kind}.json"))
    assert model.kind == kind
    assert_allclose(model.predict(expected), pl.read_csv(expected)[kind], rtol=0, atol=1e-12)


def test_the_file_holds_no_customer_and_does_not_grow_with_them(tmp_path):
    sizes = []
    for rows in (500, 10_000):
        cl.logistic(customers(rows), "churn ~ tenure + spend + plan").save(tmp_path / "model.json")
        text = (tmp_path / "model.json").read_text()
        assert '"000123"' not in text
        sizes.append(len(text))
    assert sizes[1] < 1.2 * sizes[0]


def test_a_file_saved_by_a_windows_editor_loads(tmp_path):
    text = (CURRENT / "boosted.json").read_text(encoding="utf-8")
    (tmp_path / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    new = awkward_customers()
    assert_array_equal(cl.load(tmp_path).predict(new), cl.load(CURRENT / "boosted.json").predict(new))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace(b'"format_version": 1', b'"format_version": 99'), "newer version.*Upgrade"),
        (lambda text: text[: len(text) // 2], "damaged.*cut short"),
        (lambda text: b"", "damaged"),
        (lambda text: text.replace(b"leaf_value=", b"leaf_value=1", 1), "damaged.*checksum"),
        (lambda text: text.replace(b'"Monthly",', b"", 1), "damaged.*'plan'"),
        (lambda text: b'{"kind": "fit", "version": "1.0"}', "not a churnlens model"),
        (lambda text: b"id,tenure\n1,2\n", "not a churnlens model"),
        (lambda text: b"\x80\x04\x95\xff\xfe", "not a churnlens model"),
        (lambda text: b"[" * 100_000, "not a churnlens model"),
    ],
)
def test_each_bad_file_gets_its_own_message(change, message, tmp_path):
    (tmp_path / "model.json").write_bytes(change((CURRENT / "boosted.json").read_bytes()))
    with pytest.raises(ModelFileError, match=message):
        cl.load(tmp_path / "model.json")


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(FileError, match=r"absent\.json"):
        cl.load(tmp_path / "absent.json")


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def mutated(text, rng):
    if rng.random() < 0.15:
        at = rng.randrange(len(text))
        return text[:at] + bytes([rng.randrange(256)]) + text[at + 1 :]
    content = json.loads(text)
    places = list(slots(content))
    node, key = rng.choice(places)
    alike = [other[name] for other, name in places if type(other[name]) is type(node[key])]
    odd = [None, 0, -1, 1e308, -1e308, 1e-320, 2**70, "", "%", "text", "date", "*", "^.*$", True, [], {}]
    if (choice := rng.random()) < 0.2:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice(alike if choice < 0.55 else odd))
    return json.dumps(content).encode()


def check_mutations(kind, seed, times, folder):
    """How many of the mutated files gave a working model."""
    rng, text, worked = random.Random(seed), (CURRENT / f"{kind}.json").read_bytes(), 0
    new = awkward_customers(16).with_columns(churn=pl.Series(["Yes", "No"] * 8)).cast(pl.String)
    for _ in range(times):
        (folder / "model.json").write_bytes(mutated(text, rng))
        try:
            model = cl.load(folder)
            for scores in (
                model.predict(new),
                model.predict(new.row(15, named=True)),
                model.explain(new)["probability"],
            ):
                assert ((scores > 0) & (scores < 1)).all()
            model.score(new, capacity=5).results_json()
            worked += 1
            if worked % 5 == 0:
                model.to_sql("customers")
        except cl.ChurnlensError:
            continue
    return worked


@pytest.mark.parametrize("kind", KINDS)
def test_a_mutated_file_gives_a_working_model_or_a_churnlens_error(kind, tmp_path):
    assert 5 < check_mutations(kind, 0, 100, tmp_path) < 95
