import pytest
import yaml as yaml_1_1
from hypothesis import given
from hypothesis import strategies as st

from gentian_console import documents
from gentian_console.documents import Unreadable

BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    "content",
    [
        "name: café\nday: 2026-01-01\n".encode(),
        "\ufeff---\r\nname: café\r\nday: 2026-01-01".encode(),
        "name: café\nday: 2026-01-01\n---\n".encode("utf-16"),
        '{\n\t"name": "café",\n\t"day": "2026-01-01"\n}'.encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert documents.load(content, "file") == {"name": "café", "day": "2026-01-01"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb: [\nc: 2", "file, line 3"),
        (b"a: 1\na: 2\n", 'line 2: found duplicate key "a"'),
        ("a: café".encode("latin-1"), "is not UTF-8"),
        (b"a: 1\n---\nb: 2", "holds 2 documents"),
        (b"- a", "must hold fields"),
        (b"a: !!python/object/apply:os.system [id]", "constructor"),
        (b"a: !!bool maybe", "JSON cannot"),
        (b"a: !!binary aGk=", "JSON cannot"),
        (b"? [a]\n: .nan", "JSON cannot"),
        (BOMB.encode(), "expands to more than"),
        (b"a: &a [*a]", "expands to more than"),
        (b"[" * 5000, "nested deeper"),
        (b"a: " + b"x" * 2**20, "larger than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(content, message):
    with pytest.raises(Unreadable, match=message):
        documents.load(content, "file")


def test_a_nul_is_refused_since_postgresql_cannot_store_one():
    with pytest.raises(Unreadable, match="NUL character"):
        documents.load(r'name: "a\0"', "file")


@given(
    st.text().map(lambda text: text.replace("\0", ""))
    | st.sampled_from(["no", "123", "true", "null", "1e3", "a: b\n---\nc"])
)
def test_text_stays_text_for_readers_of_either_yaml_version(text):
    document = {"text": {"no": text}, "unset": None}
    written = documents.dump(document)
    assert documents.load(written, "file") == yaml_1_1.safe_load(written) == document
