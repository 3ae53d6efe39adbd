import errno

import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st

import recjax
from recjax.encoders import batches as encoding
from recjax.encoders import legibility, pretrained
from recjax.encoders.encoder import Encoder
from recjax.encoders.packing import pack
from recjax.encoders.tuning import encode_distinct, token_table


@pytest.fixture
def encoded_texts(monkeypatch, tmp_path):
    """The number of texts in each batch that reaches the encoder, from an empty cache."""
    counts, unpack = [], encoding._unpack

    def counting(*arguments):
        counts.append(len(arguments[-1]))
        return unpack(*arguments)

    monkeypatch.setattr(encoding, "_unpack", counting)
    monkeypatch.setenv("RECJAX_CACHE", str(tmp_path))
    return counts


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_packed_texts_equal_texts_encoded_alone(tiny, shop, pooling):
    texts = ["", "Unpronounceable [SEP] words", " ".join(shop["text"][:30]), *shop["text"][:3]]
    encoder = Encoder(tiny, pooling, 100, "float32")
    (vectors, tokens), (module, variables) = encoder.encode(texts + shop["text"][:100]), recjax.load_pretrained(tiny)
    for row, alone in enumerate(encoder.tokenize(texts)):
        output = jax.jit(module.apply)(variables, jnp.array([alone.ids]))
        states = output.last_hidden_state[0]
        assert alone.ids.count(3) == 1
        assert jnp.allclose(vectors[row], states[0] if pooling == "cls" else states.mean(0), atol=1e-4)
        attention = output.attentions[-1][0, :, 0, 1:-1].sum(0).tolist() if pooling == "cls" else []
        assert tokens["attention"][row].as_py() == pytest.approx(attention, abs=1e-4)


@hypothesis.given(st.lists(st.integers(2, 300), min_size=1, max_size=60), st.integers(1, 3))
def test_packing_places_every_text_once(lengths, devices):
    texts, found = [[number + 1] * length for number, length in enumerate(lengths)], {}
    for batch, places in pack(texts, 512, devices):
        assert len(batch.ids) % devices == 0
        for text, row, slot, start in places:
            own = batch.slots[row] == slot + 1
            assert text not in found and start == batch.starts[row, slot] == own.argmax()
            assert batch.positions[row, own].tolist() == list(range(lengths[text]))
            found[text] = batch.ids[row, own].tolist()
    assert found == dict(enumerate(texts))


def test_packing_wastes_little():
    lengths = np.random.default_rng(0).lognormal(4.3, 0.8, 3000).clip(2, 256).astype(int)
    assert lengths.sum() > 0.97 * sum(batch.ids.size for batch, _ in pack([[1] * n for n in lengths], 1024, 1))


def test_each_distinct_text_is_encoded_once(tiny, encoded_texts):
    first = recjax.encode(["good", "bad", "good"], tiny)
    second = recjax.encode(["new", "bad"], tiny)
    assert sum(encoded_texts) == 3
    assert jnp.array_equal(first[0], first[2]) and jnp.array_equal(first[1], second[1])
    recjax.encode(["bad"], tiny, pooling="mean")
    assert sum(encoded_texts) == 4


def test_an_interrupted_run_keeps_what_it_encoded(tiny, shop, encoded_texts, monkeypatch):
    texts, batches = list(dict.fromkeys(shop["text"])), encoding.pack

    def interrupted(*arguments):
        for number, batch in enumerate(batches(*arguments)):
            if number == 10:
                raise KeyboardInterrupt
            yield batch

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(encoding, "pack", interrupted)
        recjax.encode(texts, tiny)
    encoded_texts.clear()
    assert len(recjax.encode(texts, tiny)) == len(texts)
    assert 0 < sum(encoded_texts) < len(texts) - 100


def test_a_damaged_cache_gives_the_right_result(tiny, encoded_texts, tmp_path):
    before = recjax.encode(["good"], tiny)
    (shard,) = tmp_path.rglob("*.parquet")
    shard.write_bytes(shard.read_bytes()[:40] + bytes(200) + shard.read_bytes()[240:])
    assert jnp.array_equal(recjax.encode(["good"], tiny), before)
    assert sum(encoded_texts) == 2


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_encoding_in_a_step_equals_the_fast_path(tiny, shop, pooling):
    encoder, texts = Encoder(tiny, pooling, precision="float32"), shop["text"][:90]
    chosen = np.random.default_rng(0).integers(40, size=(30, 3))
    module, params, table = encoder.files.module(), encoder.files.params(), token_table(encoder, texts)
    vectors = jax.jit(encode_distinct, static_argnums=(0, 4, 5))(module, params, table, chosen, 0, pooling)
    assert jnp.allclose(vectors, encoder.encode(texts).vectors[chosen], atol=1e-4)


def test_int8_stays_near_float32(hub, shop):
    texts = shop["text"][:20]
    exact, rounded = (recjax.encode(texts, hub(pretrained.MINILM), precision=each) for each in ("float32", "int8"))
    cosines = (exact * rounded).sum(1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rounded, axis=1)
    assert 0.995 < cosines.min() < 0.999999


@pytest.mark.parametrize("fast", [True, False])
def test_int8_says_where_it_is_not_the_faster(tiny, monkeypatch, caplog, fast):
    monkeypatch.setattr(encoding.devices, "has_fast_int8", lambda: fast)
    Encoder(tiny, precision="int8").encode([f"a new text: {fast}"])
    assert ("slower" in caplog.text) != fast


def test_int8_cannot_be_tuned(tiny, shop):
    with pytest.raises(recjax.InputError, match="cannot be tuned in int8"):
        recjax.Recommender.fit(shop, "benefict", encoder=tiny, precision="int8", fine_tune=True)


def test_fused_attention_keeps_packed_texts_apart(tiny, shop):
    encoder = Encoder(tiny)
    batch, places = next(pack([each.ids for each in encoder.tokenize(shop["text"][:9])], 256, 1))
    module, params, (_, rows, slots, _) = encoder.files.module(), encoder.files.params(), np.array(places).T
    plain, fused = (
        encoding.pool(each, "cls", params, batch)[0] for each in (module, module.clone(fused_attention="xla"))
    )
    assert 0 < jnp.abs(plain - fused)[rows, slots].max() < 0.1


FOREIGN = [
    "这个产品质量非常好，我很喜欢",
    "Отличное качество звука",
    "소리가 정말 좋고 튼튼합니다",
    "เสียงดีมากและแข็งแรง",
]


@pytest.mark.parametrize("text", FOREIGN)
def test_unreadable_text_is_pointed_out_with_an_encoder_that_reads_it(hub, caplog, monkeypatch, text):
    monkeypatch.setattr(legibility.log, "handlers", [caplog.handler])
    legibility.point_out_unreadable(Encoder(hub(pretrained.MINILM)), ["Good.", "Café crème à gogo 😀😀😀😀", text])
    assert "cannot read 1 of the 3 texts" in caplog.text and legibility.MULTILINGUAL in caplog.text


def test_albert_keeps_the_state_of_a_short_text_in_bfloat16(hub):
    texts = ["Good stuff", "It has a long cable and a case that takes a beating.", "Very cool", "Sounds Perfect"]
    exact, rounded = (recjax.encode(texts, hub(pretrained.ALBERT), precision=each) for each in ("float32", "bfloat16"))
    assert ((exact * rounded).sum(1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rounded, axis=1) > 0.998).all()


def test_a_passing_read_error_deletes_no_shard(tiny, encoded_texts, tmp_path, monkeypatch):
    before = recjax.encode(["good"], tiny)
    (shard,) = tmp_path.rglob("*.parquet")

    def busy(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr("pyarrow.parquet.ParquetFile", busy)
    assert jnp.array_equal(recjax.encode(["good"], tiny), before) and shard.exists()
