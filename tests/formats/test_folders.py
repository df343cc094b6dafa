import pytest

from edgeship import EdgeshipError
from edgeship.formats.folders import folder_digest, whole_file, whole_folder
from edgeship.formats.model import ModelSpec
from tests.support import plain_spec


def write(out, text, *inputs, then=lambda: None):
    with whole_folder(out, *inputs) as folder:
        (folder / "file").write_text(text)
        then()


def test_a_failure_leaves_the_earlier_folder_and_nothing_else(tmp_path):
    write(tmp_path / "out", "first")
    with pytest.raises(ZeroDivisionError):
        write(tmp_path / "out", "second", then=lambda: 1 / 0)
    assert (tmp_path / "out/file").read_text() == "first"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_users_own_folder_is_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(EdgeshipError, match="did not write it"):
        write(tmp_path, "theirs")


def test_an_input_is_never_replaced(tmp_path):
    write(tmp_path / "out", "first")
    with pytest.raises(EdgeshipError, match="would replace the input"):
        write(tmp_path / "out", "second", tmp_path / "out/file")


def test_a_second_writer_is_refused(tmp_path):
    with pytest.raises(EdgeshipError, match="Another process"):
        write(tmp_path / "out", "first", then=lambda: write(tmp_path / "out", "second"))


def test_a_digest_follows_the_contents_and_not_the_place(tmp_path):
    for name, text in {"a": "same", "b": "same", "c": "other"}.items():
        write(tmp_path / name, text)
    assert folder_digest(tmp_path / "a") == folder_digest(tmp_path / "b") != folder_digest(tmp_path / "c")


@pytest.mark.parametrize(
    ("old", "new", "message"), [('"format_version": 1', '"format_version": 2', "newer edgeship"), ("}", "", "damaged")]
)
def test_a_record_round_trips_or_says_what_is_wrong(tmp_path, old, new, message):
    plain_spec().write(tmp_path)
    assert ModelSpec.read(tmp_path) == plain_spec()
    (tmp_path / "model.json").write_text((tmp_path / "model.json").read_text().replace(old, new))
    with pytest.raises(EdgeshipError, match=message):
        ModelSpec.read(tmp_path)


def test_a_file_has_one_writer_and_what_a_killed_one_left_is_cleared(tmp_path):
    (tmp_path / ".a.txt.partial").write_text("half")
    with whole_file(tmp_path / "a.txt") as path:
        assert not path.exists()
        path.write_text("whole")
        with pytest.raises(EdgeshipError, match="Another process"), whole_file(tmp_path / "a.txt"):
            pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "whole"}
