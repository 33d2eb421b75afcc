"""Imports point down the layers and make no cycle, wherever in a module they stand."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import cladence

LAYERS = [
    "base limits",
    "text",
    "tree",
    "engine",
    "data",
    "io",
    "formulas models parallel figures inference",
    "gaussian",
    "regression traits ridge_rates speed arma sequences simulation discrete glm processes joint dating",
    "pooling studies",
    "report",
    "cli",
    "__main__",
]
HEIGHT = {package: height for height, layer in enumerate(LAYERS) for package in layer.split()}
# The top package loads any public name on demand, so only the command line may use it.
HEIGHT[""] = HEIGHT["cli"]


def import_graph(root):
    """For each module under `root`, those of the others that it imports."""
    files = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.rglob("*.py")
    }
    graph = {}
    for module, path in files.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        names = set(imported_names(path, package)) - {"cladence.__version__"}
        sources = {name if name in files else name.rpartition(".")[0] for name in names}
        graph[module] = sources & files.keys()
    return graph


def imported_names(path, package):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def upward_imports(graph):
    height = {module: HEIGHT[module.partition(".")[2].partition(".")[0]] for module in graph}
    return sorted(
        (module, other) for module in graph for other in graph[module] if height[other] > height[module]
    )


def cycles(graph):
    """Cycles, each cut once it is found, until none is left."""
    graph, found = {module: set(others) for module, others in graph.items()}, []
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return found
        except CycleError as error:
            cycle = error.args[1][::-1]
            found.append(" imports ".join(cycle))
            graph[cycle[0]].remove(cycle[1])


@pytest.fixture(scope="module")
def graph():
    return import_graph(Path(cladence.__file__).parent)


def test_imports_point_down(graph):
    assert "cladence.tree.walks" in graph["cladence.tree.nodes"]
    assert upward_imports(graph) == []


def test_no_modules_import_each_other(graph):
    assert cycles(graph) == []


@pytest.mark.parametrize(
    "planted",
    [
        "import cladence.io.high",
        "from cladence.io import high",
        "from ..io.high import name",
        "def later():\n    from cladence.io.high import name",
        "if TYPE_CHECKING:\n    from cladence.io.high import name",
    ],
)
def test_a_planted_import_is_found(planted, tmp_path):
    sources = {"tree/low.py": planted, "io/high.py": "from cladence.io import name"}
    sources["io/__init__.py"] = "from cladence.tree import low"
    for name, source in sources.items():
        path = tmp_path / "cladence" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    graph = import_graph(tmp_path / "cladence")
    assert upward_imports(graph) == [("cladence.tree.low", "cladence.io.high")]
    assert len(cycles(graph)) == 1


def test_python_calls_no_kernel_that_only_kernels_can_call():
    modules = [ast.parse(path.read_text("utf-8")) for path in Path(cladence.__file__).parent.rglob("*.py")]

    def marks(node):
        return {getattr(each, "id", "") for each in getattr(node, "decorator_list", [])}

    def names(nodes):
        return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}

    closed = [
        {node.name for node in module.body if marks(node) & {"inner", "unrolled"}} for module in modules
    ]
    public = {name for each in closed for name in each if not name.startswith("_")}
    assert "absorb" in public
    for module, own in zip(modules, closed, strict=True):
        imported = {
            each.name for node in module.body if isinstance(node, ast.ImportFrom) for each in node.names
        }
        python = [
            node for node in module.body if not marks(node) & {"kernel", "inner", "unrolled", "inlined"}
        ]
        assert names(python) & (own | public & imported) == set()
