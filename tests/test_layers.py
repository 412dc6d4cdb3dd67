"""Imports run one way, between files as between folders, wherever in a file they stand."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import svmqp

PACKAGE = Path(svmqp.__file__).parent
LAYERS = [
    {"errors", "verify"},
    {"core"},
    {"kernels", "exact", "duality"},
    {"qp", "boxqp", "conic"},
    {"frontend"},
    {"svm", "lp"},
    {"io", "marking", "repair"},
    {"learn", "derivation"},
    {"course", "examples", "reuters", "proof"},
    {"plot"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


TREES = {module_name(path): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}


def imported_names(tree):
    """Also those in functions and under TYPE_CHECKING."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def own_imports(tree):
    names = (name for name in imported_names(tree) if name.startswith("svmqp."))
    return {name if name in TREES else name.rpartition(".")[0] for name in names}


IMPORTS = {module: own_imports(tree) for module, tree in TREES.items()}


def test_imports_run_downward():
    upward = [
        f"{module} imports {used}"
        for module, imports in IMPORTS.items()
        for used in imports
        for own, other in [(module.split(".")[1], used.split(".")[1])]
        if other != own and HEIGHT[other] >= HEIGHT[own]
    ]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(TREES)


def test_one_file_alone_imports_from_inside_cvxpy():
    inside = {
        module
        for module, tree in TREES.items()
        if any(name.startswith("cvxpy.") for name in imported_names(tree))
    }
    assert inside == {"svmqp.frontend.internals"}


def uses(*names):
    return {
        module
        for module, tree in TREES.items()
        if any(getattr(node, "attr", None) in names for node in ast.walk(tree))
    }


def test_nothing_relies_on_the_platforms_long_double():
    assert uses("longdouble", "float128") == set()


def test_only_the_command_line_touches_warning_filters():
    touching = uses("catch_warnings", "simplefilter", "filterwarnings")
    assert all(module.startswith("svmqp.cli") for module in touching)


def test_no_two_classes_have_one_name():
    classes = (n for tree in TREES.values() for n in tree.body if isinstance(n, ast.ClassDef))
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []
