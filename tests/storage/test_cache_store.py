from contextlib import suppress

from weaklabel.storage.cache import open_cache


def test_saved_values_are_at_once_seen_by_another_reader_under_their_own_scope(tmp_path):
    values = {b"%d" % n: n if n % 2 else b"%d" % n for n in range(1200)}
    with open_cache(tmp_path / "cache") as writer, open_cache(tmp_path / "cache") as reader:
        writer.put(values, b"mine")
        writer.save()
        assert reader.get([*values, b"absent"], b"mine") == values
        assert reader.get(values, b"yours") == {}


def test_an_interrupted_block_keeps_what_it_was_given(tmp_path):
    with suppress(KeyboardInterrupt), open_cache(tmp_path / "cache") as cache:
        cache.put({b"key": b"answer"})
        raise KeyboardInterrupt
    with open_cache(tmp_path / "cache") as cache:
        assert cache.get([b"key"]) == {b"key": b"answer"}
