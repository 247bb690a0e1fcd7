from pathlib import Path

import pytest

from neurovasc.book.parameters import read_parameters
from neurovasc.errors import InputError

DEFAULTS = """
from pathlib import Path
table: Path | None = None
columns: list[str] = []
event: str = "stroke"
replications: int = 100
smooth: bool = True
output_dir: Path = Path("not/yet/there")
"""


def read(**injected):
    namespace = {"_ih": ["", "a slip of the pen", DEFAULTS]}
    exec(DEFAULTS, namespace)
    return read_parameters(namespace | injected)


def test_text_is_read_as_the_declared_type(tmp_path):
    found = read(smooth="false", replications="10", columns="a, b", event=2024, table=str(tmp_path))
    assert found == {
        "table": tmp_path,
        "columns": ["a", "b"],
        "event": "2024",
        "replications": 10,
        "smooth": False,
        "output_dir": Path.cwd() / "not/yet/there",
    }


@pytest.mark.parametrize(
    ("injected", "message"),
    [
        ({"colums": "a"}, "Did you mean 'columns'"),
        ({"Table": "a"}, "Did you mean 'table'"),
        ({"table": "no/such.csv"}, "does not exist"),
        ({"table": ""}, "is empty"),
        ({"replications": "many"}, "'replications' cannot be 'many'"),
    ],
)
def test_a_wrong_parameter_stops(injected, message):
    with pytest.raises(InputError, match=message):
        read(**injected)
