import ast
import subprocess
import sys

import pytest

from neurovasc.resources import PACKAGE

LAYERS = [
    "errors settings resources progress provenance cluster image interpolate",
    "io metrics stats registration",
    "vessels icac simulate",
    "book cohort apply report annotate pretrained",
    "cli __main__ __init__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def test_imports_point_one_way():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("neurovasc."):
                other = node.module.split(".")[1]
                between_methods = LEVEL[own] == LEVEL[other] == 2 and own != other
                if LEVEL[other] > LEVEL[own] or between_methods:
                    wrong.append(f"{path.relative_to(PACKAGE)} imports {node.module}")
    assert wrong == []


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("cli", "numpy pandas"), ("cohort", "tensorflow keras sklearn matplotlib distributed")],
)
def test_heavy_libraries_load_late(module, heavy):
    code = f"import sys, neurovasc.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(heavy.split()) & set(loaded)
