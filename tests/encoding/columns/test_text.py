"""Which columns are text, and the vectors that they give."""

import string
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from hyperkernels import InputError, InputWarning
from hyperkernels.encoding.columns.text import MAX_CHARACTERS, NGramEncoder
from hyperkernels.encoding.training import prepare

WORDS = np.array(["red", "small", "wooden", "table", "with", "four", "legs", "étagère", "lamp"])
GROUPS = np.array(["C", "CC", "O", "N", "C(=O)", "c1ccccc1", "C(Cl)", "C(C)"])
ALPHANUMERIC = string.ascii_letters + string.digits


def joined(parts, n, length, between="", seed=0):
    random = np.random.default_rng(seed)
    sizes = random.integers(*length, n) if isinstance(length, tuple) else [length] * n
    return [between.join(random.choice(list(parts), size)) for size in sizes]


def column_of(cells, name="x", **options):
    table = pd.DataFrame({name: cells, "other": np.sin(np.arange(len(cells)))})
    return prepare(table, **options).encoder.columns[0]


TEXTS = {
    "prose": lambda n: joined(WORDS, n, (4, 12), " "),
    "molecules": lambda n: joined(GROUPS, n, (4, 9)),
    "DNA": lambda n: joined("ACGT", n, 30),
    "peptides": lambda n: joined("ACDEFGHIKLMNPQRSTVWY", n, (8, 12)),
    "Chinese": lambda n: joined("这个产品很好用质量差物流快慢我喜欢不", n, (5, 20)),
    "paths": lambda n: ["https://example.com/" + each for each in joined(WORDS, n, 4, "/")],
    "with gaps": lambda n: [None if k % 9 == 0 else t for k, t in enumerate(TEXTS["prose"](2 * n))],
}
IDENTIFIERS = {
    "hexadecimal": lambda n: joined("0123456789abcdef", n, 32),
    "UUID": lambda n: [str(uuid.uuid5(uuid.NAMESPACE_OID, str(k))) for k in range(n)],
    "base 62": lambda n: joined(ALPHANUMERIC, n, 22),
    "with a prefix": lambda n: ["customer_" + each for each in joined(ALPHANUMERIC, n, 14)],
    "with a suffix": lambda n: [each + ".jpg" for each in joined(ALPHANUMERIC, n, (6, 14))],
    "letters": lambda n: joined(string.ascii_uppercase, n, 8),
    "numbered": lambda n: [f"user{k}@example.com" for k in range(n)],
    "spaced": lambda n: [f"Order no {k} of 2024" for k in range(n)],
    "in groups": lambda n: joined(joined(string.ascii_uppercase, 9999, 4), n, 3, " "),
    "foreign prefix": lambda n: [f"заказ-{each}" for each in joined("0123456789abcdef", n, 6)],
    "short prefixes": lambda n: [f"{['H', 'NY', 'CA'][k % 3]}-{k}" for k in range(n)],
    "one prefix": lambda n: [f"user_{k}" for k in range(n)],
    "a few exceptions": lambda n: [f"{'test' if k % 25 == 9 else 'user'}_{k}" for k in range(n)],
    "file names": lambda n: [f"{['cat', 'dog'][k % 2]}.{k}.jpg" for k in range(n)],
    "short hashes": lambda n: joined("0123456789abcdef", n, 7),
    "plates": lambda n: [f"{a}-{k}" for k, a in enumerate(joined(string.ascii_uppercase, n, 3))],
    "hash in words": lambda n: [f"commit {each}" for each in joined("0123456789abcdef", n, 12)],
}


@pytest.mark.parametrize("n", [60, 1500])
@pytest.mark.parametrize("sort", TEXTS)
def test_text_is_found(sort, n):
    column = column_of(TEXTS[sort](n))
    assert (column.kind, column.left_out) == ("text", None)


@pytest.mark.parametrize("n", [30, 1500])
@pytest.mark.parametrize("sort", IDENTIFIERS)
def test_identifiers_are_left_out_unless_kept_or_declared(sort, n):
    cells = IDENTIFIERS[sort](n)
    assert column_of(cells).left_out == "identifier"
    for option, kind in (("keep", "category"), ("text", "text")):
        column = column_of(cells, **{option: "x"})
        assert (column.kind, column.left_out) == (kind, None)


def test_levels_that_are_few_or_common_or_numbered_stay_categories():
    labels = list(dict.fromkeys(TEXTS["prose"](60)))
    assert column_of(labels[:41] * 9).kind == "text"
    assert column_of(labels[:40] * 9).kind == column_of(labels[:41] * 10).kind == "category"
    assert column_of([f"c{k}" for k in range(300)] * 2).kind == "category"
    assert column_of(labels * 2, categorical="x").kind == "category"
    assert column_of(labels, name="review_id").left_out == "identifier"


def test_a_column_cannot_be_declared_twice():
    with pytest.raises(InputError, match="as text and as categorical"):
        column_of(TEXTS["prose"](30), text="x", categorical="x")


def products(texts):
    array = pa.array(texts, pa.large_string())
    matrix = NGramEncoder.fit(array, MAX_CHARACTERS).vectors(array).matrix()
    return (matrix @ matrix.T).toarray()


def test_prose_gives_the_tf_idf_of_runs_words_and_pairs():
    texts = joined(WORDS, 30, (1, 9), " ")
    options = {"sublinear_tf": True, "norm": None}
    runs = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), **options).fit_transform(texts)
    started = [f"start {text}" for text in texts]
    counter = TfidfVectorizer(ngram_range=(1, 2), **options)
    words = counter.fit_transform(started)[:, counter.get_feature_names_out() != "start"]
    expected = normalize(sparse.hstack([runs, 2.5 * words]))
    assert_allclose(products(texts), (expected @ expected.T).toarray(), atol=1e-3)
    assert_allclose(products([text.upper().replace(" ", " \n") for text in texts]), products(texts))


def test_a_code_gives_the_roots_of_its_counts():
    texts = TEXTS["molecules"](30)
    counter = CountVectorizer(analyzer="char", ngram_range=(1, 4), lowercase=False)
    roots = counter.fit_transform(texts).sqrt()
    gram = (roots @ roots.T).toarray()
    assert_allclose(products(texts), gram / gram.diagonal().mean(), atol=1e-3)


def test_single_ideographs_count():
    gram = products(["很好", "不好吧", "质量"])
    assert gram[0, 1] > 0.05
    assert gram[0, 2] == 0


def test_a_long_cell_is_read_at_both_ends_as_far_as_memory_allows():
    texts = joined(GROUPS, 50, 2000)

    def counts(encoder, place):
        new = pd.DataFrame({"x": [texts[0][:place] + c + texts[0][place:][1:] for c in "qz"]})
        first, second = encoder.encode(new).texts[0].matrix().toarray()
        return not np.array_equal(first, second)

    def read(encoder, half):
        return [counts(encoder, k) for k in (half - 1, half, -half - 1, -half)]

    encoder = prepare(pd.DataFrame({"x": texts}), text="x").encoder
    assert read(encoder, MAX_CHARACTERS // 2) == [True, False, False, True]
    with pytest.warns(InputWarning, match="first and last 50 characters"):
        encoder = prepare(pd.DataFrame({"x": texts}), text="x", memory_limit=240_000).encoder
    assert read(encoder, 50) == [True, False, False, True]


@pytest.mark.parametrize(("length", "n_vectors"), [(399, 1), (400, 2)])
def test_the_ends_of_long_prose_get_a_vector_of_their_own(length, n_vectors):
    texts = [each[: length - 1] + "." for each in joined(WORDS, 30, 150, " ")]
    assert len(prepare(pd.DataFrame({"x": texts})).rows.texts) == n_vectors


def test_letters_that_start_alike_are_text():
    opening = " ".join(joined(WORDS, 1, 100, " "))
    assert column_of([f"{opening} {end}" for end in TEXTS["prose"](60)]).kind == "text"


def fingerprints(rows):
    """A number for each row's vector."""
    matrix = rows.texts[0].matrix()
    return matrix @ np.sin(np.arange(matrix.shape[1]))


SHOPS = ["GROCER", "TAXI", "CAFE", "BOOKSHOP"]
SERIALS = [
    "POS {shop} {serial}",
    "{shop}-{serial}",
    "{shop}{k}",
    "INV/2024/{k:05} {shop}",
    "{serial} {shop} card 4421",
    "2024-03-{day:02} 12:{day:02}:07 WARN {shop} timed out, request {hash}",
]


@pytest.mark.parametrize("n", [30, 1500])
@pytest.mark.parametrize("form", SERIALS)
def test_a_text_with_a_serial_number_is_read_without_it(form, n):
    serials = np.random.default_rng(0).integers(10**5, 10**6, n)
    cells = [
        form.format(shop=SHOPS[k % 4], serial=serial, k=k, day=k % 28 + 1, hash=uuid.UUID(int=k**9))
        for k, serial in enumerate(serials)
    ]
    encoder = prepare(pd.DataFrame({"x": [*cells, *[None] * (n // 10)]})).encoder
    assert encoder.columns[0].kind == "text"
    vectors = fingerprints(encoder.encode(pd.DataFrame({"x": cells[:8]})))
    assert_array_equal(vectors[:4], vectors[4:])
    assert len(set(vectors)) == 4


def test_the_digits_of_molecules_and_of_quantities_are_read():
    torques = [f"{100 + k % 150} {['Nm', 'kgm'][k % 2]} at {k % 3}000 rpm" for k in range(200)]
    for cells in TEXTS["molecules"](60), TEXTS["molecules"](1500), torques:
        (text,) = prepare(pd.DataFrame({"x": cells})).encoder.features
        assert text.spellings[0].serials is None


def test_a_short_number_that_recurs_is_kept_beside_a_serial():
    cells = [f"{SHOPS[k % 4]} status {404 + k % 3} ref {100_000 + 7 * k}" for k in range(120)]
    assert len(set(fingerprints(prepare(pd.DataFrame({"x": cells})).rows))) == 12


def test_sequences_of_one_length_give_a_code_for_each_position_that_varies():
    encoder = prepare(pd.DataFrame({"x": ["AT" + each for each in TEXTS["DNA"](50)]})).encoder
    new = encoder.encode(pd.DataFrame({"x": ["AT" + "A" * 30, "ATACN", None]}))
    assert new.codes.shape == (3, 30)
    assert_array_equal(new.codes[:, :4], [[1, 1, 1, 1], [1, 2, -1, 0], [0, 0, 0, 0]])
