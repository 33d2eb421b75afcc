import pytest

import cladence


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_copies_the_data_with_their_credit(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("example").status == 0
    copies = contents(tmp_path / "primates")
    assert all(copies[path.name] == path.read_bytes() for path in cladence.example_files())
    assert b"Kirk" in copies["CREDIT.md"]


def test_a_second_run_restores_what_is_missing_and_leaves_other_files(cli, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    cli("example", tmp_path)
    before = contents(tmp_path)
    (tmp_path / "tree.nwk").unlink()
    assert cli("example", tmp_path).status == 0
    assert contents(tmp_path) == before
    assert before["README.md"] == b"mine"


@pytest.mark.parametrize("way", [".", "new/.."])
def test_a_file_of_the_users_stops_it(cli, tmp_path, way):
    (tmp_path / "tree.nwk").write_text("(a:1,b:1);")
    done = cli("example", f"{tmp_path}/{way}")
    assert (done.status, contents(tmp_path)) == (2, {"tree.nwk": b"(a:1,b:1);"})
    assert "tree.nwk exists" in done.err


def test_a_broken_link_is_neither_followed_nor_replaced(cli, tmp_path):
    (tmp_path / "traits.csv").symlink_to("elsewhere.csv")
    assert cli("example", tmp_path).status == 2
    assert [path.is_symlink() for path in tmp_path.iterdir()] == [True]


def test_a_file_in_place_of_the_folder_gives_a_message(cli, tmp_path):
    (tmp_path / "file").write_text("mine")
    done = cli("example", tmp_path / "file")
    assert (done.status, contents(tmp_path)) == (2, {"file": b"mine"})
    assert "Cannot write" in done.err
