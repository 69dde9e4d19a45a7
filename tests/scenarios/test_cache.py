import pytest

from steadyhold.design import cache


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.setenv("STEADYHOLD_CACHE", str(tmp_path / "cache"))
    calls = []
    return lambda key="key": cache.kept_document(key, lambda: calls.append(key) or len(calls))


def test_a_result_is_made_once_for_each_key(made):
    assert [made(), made(), made("other"), made()] == [1, 1, 2, 1]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"1", b"7")]
)
def test_a_damaged_entry_is_made_again(made, damage):
    made()
    (entry,) = cache.folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [made(), made()] == [2, 2]


def test_it_works_without_a_writable_folder(made):
    cache.folder().touch()  # Nothing can be made under a file, even by root.
    assert [made(), made()] == [1, 2]
