"""Every public function is documented, and its example runs."""

import doctest
import inspect
import re
from functools import cache
from importlib.metadata import version

import pytest

import neurovasc as nv
from neurovasc.resources import ROOT

FUNCTIONS = [name for name in nv.__all__ if name.islower()]


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """The examples run in one folder, and simulate each cohort once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("examples"))
        patch.setattr(nv, "simulate_cohort", cache(nv.simulate_cohort))
        yield


def test_the_api_is_small_and_the_book_lists_it_alone():
    pages = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("book/api/*.md"))
    assert sorted(re.findall(r"\.\. auto\w+:: (\w+)", pages)) == sorted(nv.__all__)
    assert 15 <= len(nv.__all__) <= 45
    assert all(getattr(nv, name).__doc__ for name in nv.__all__)
    assert nv.__version__ == version("neurovasc")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_every_parameter_and_its_example_runs(name, shared_folder, scheduler):
    function = getattr(nv, name)
    text = inspect.getdoc(function)
    section = re.search(r"Parameters\n-+\n(.*)\nReturns\n-+\n.*\nExamples\n", text, re.DOTALL)[1]
    headings = " ".join(line for line in section.splitlines() if not line.startswith(" "))
    assert set(re.findall(r"\w+", headings)) == set(inspect.signature(function).parameters)
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
