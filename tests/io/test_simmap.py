"""SIMMAP files. The texts are what phytools 2.5-2 wrote for one map, whose first branch runs x, z, y."""

import numpy as np
import pytest

from cladence import DataNote, InputError, Tree, read_simmap, read_tree, write_simmap
from cladence.data.painted import PaintedTree

NEWICK = "((A:{x,0.1:y,0.9},B:{y,1}):{y,0.3:z,0.5:x,0.2},C:{x,2});"
NEXUS = """#NEXUS
[R-package PHYTOOLS]

BEGIN TAXA;
\tDIMENSIONS NTAX = 3;
\tTAXLABELS\n\t\tA\n\t\tB\n\t\tC\n\t;
END;
BEGIN %s;
\tTRANSLATE\n\t\t1\tA,\n\t\t2\tB,\n\t\t3\tC\n\t;
\tTREE * UNTITLED = [&R] %s
END;
"""
FILES = {
    "newick": NEWICK,
    "spaced": NEWICK.replace(":{", ": { ").replace(",", ", ") + "\r\n",
    "nexus": NEXUS % ("SMPTREES", "((1:{x,0.1:y,0.9},2:{y,1}):{y,0.3:z,0.5:x,0.2},3:{x,2});"),
    "nexus 1.5": NEXUS
    % ("TREES", "((1:[&map={x,0.1,y}]1,2:[&map={y}]1):[&map={y,0.3,z,0.5,x}]1,3:[&map={x}]2);"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "maps").write_text(text)
        return tmp_path / "maps"

    return save


@pytest.mark.parametrize("kind", FILES)
def test_segments_run_from_the_tip_to_the_root(kind, saved):
    (history,) = read_simmap(saved(FILES[kind]))
    assert "".join(history.names[state] for state in history.states) == "xxzyyxyx"
    assert history.tree.parent.tolist() == [-1, 0, 1, 2, 3, 4, 3, 0]
    assert history.tree.lengths == pytest.approx([0, 0.2, 0.5, 0.3, 0.9, 0.1, 1, 2])
    assert history.tree.tip_names == ("A", "B", "C")
    assert history.changes.tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert history.times == pytest.approx([2.3, 2.2, 0.5])


@pytest.mark.parametrize("kind", FILES)
def test_read_tree_gives_the_plain_tree(kind, saved):
    assert read_tree(saved(FILES[kind])).to_newick() == "((A:1.0,B:1.0):1.0,C:2.0);"


def test_what_phytools_wrote_is_written_back(saved, tmp_path):
    write_simmap(read_simmap(saved(NEWICK)), tmp_path / "out.tre")
    assert (tmp_path / "out.tre").read_text().replace(".0", "") == NEWICK + "\n"


@pytest.mark.parametrize("name", ["out.tre", "out.nex"])
def test_awkward_names_and_a_change_at_the_root_come_back(name, tmp_path):
    tree = Tree.from_newick("((('O''Hara :{a,1}':1):2,b:1e-9)node:1,c:1);")
    history = PaintedTree(tree, np.array([2, 0, 0, 1, 0, 1]), ["50% (wet), or: {dry}", "deep sea", "é;"])
    write_simmap([history, history], tmp_path / name)
    back = read_simmap(tmp_path / name)[1]
    assert (back.tree.to_newick(), back.names) == (tree.to_newick(), history.names)
    assert back.states.tolist() == history.states.tolist()


def test_maps_share_their_names(saved):
    first, second = read_simmap(saved("(A:{z,1},B:{z,1});\n(A:{a,1:z,1},B:{z,1});"))
    assert first.names == second.names == ["a", "z"]
    assert first.states.tolist() == [1, 1, 1]


def test_a_root_of_unclear_state_is_noted(saved):
    with pytest.warns(DataNote, match="root was given 'a'"):
        read_simmap(saved("(A:{b,1},B:{a,1});"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("((A:{y,0.9:x,0.1},B:{y,1}):{x,0.2:z,0.5:y,0.3},C:{x,2});", "right-to-left"),
        ("(A:{a,1},B:1);", "no SIMMAP history"),
        ("(A:{a,-1:b,2},B:{b,1});", "not negative"),
        ("(A:{a},B:{a,1});", "must list states"),
        ("(A:[&map={a,2,b}]1,B:[&map={b}]1);", "longer than its branch"),
    ],
)
def test_a_faulty_history_is_refused(text, cause, saved):
    with pytest.raises(InputError, match=cause):
        read_simmap(saved(text))
