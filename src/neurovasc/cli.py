"""The ``neurovasc`` command. Each subcommand imports its work late, so that help is instant."""

import atexit
import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from errno import ENOSPC
from pathlib import Path

from neurovasc.errors import InputError
from neurovasc.methods import METHODS, Option


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 stopped or some scans failed, 2 wrong usage."""
    options = _parser().parse_args(arguments)
    if arguments is None:  # the process is ours, and not that of a program that calls us
        _collect_seldom()
    try:
        return options.work(options) or 0
    except (InputError, OSError) as error:
        unnamed = isinstance(error, OSError) and error.errno == ENOSPC and not error.filename
        where = f"{options.output}: " if unnamed and getattr(options, "output", None) else ""
        print(f"neurovasc: {where}{error}", *getattr(error, "__notes__", ()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("neurovasc: interrupted. Finished scans are kept.", file=sys.stderr)
        return 130


def _collect_seldom() -> None:
    """Spare the search for garbage among the million lasting objects that the libraries make.

    With TensorFlow, searching while they load and again at exit takes a quarter of a scan's time.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _apply(options: Namespace) -> int:
    from neurovasc.cohort import apply_method
    from neurovasc.tables.cohort import is_table

    own = {each.name: getattr(options, each.name) for each in METHODS[options.command].options}
    paths = options.input, options.output, options.model
    results = apply_method(options.command, *paths, scheduler=options.scheduler, **own)
    if not is_table(options.input):
        volumes = results.filter(like="_mm3").iloc[0].dropna()
        # A method leaves out a volume that the scan cannot give, and its notes say why.
        said = ", ".join(f"{name} {value:.1f}" for name, value in volumes.items())
        print("\n".join(filter(None, [said, results["method_notes"].iloc[0]])))
        print(f"Check it in {options.output / 'report.html'}")
        return 0
    failed = results[results["status"] == "failed"]
    for row in failed.head(10).itertuples():
        print(f"{row.id}: {row.reason}", file=sys.stderr)
    print(
        f"{len(results) - len(failed)} done, {len(failed)} failed: {options.output / 'results.csv'}"
    )
    print(f"Check them in {options.output / 'quality.html'}")
    return int(len(failed) > 0)


def _inspect(options: Namespace) -> int:
    from neurovasc.cohort.inspect import inspect_input
    from neurovasc.tables.cohort import is_table
    from neurovasc.tables.table import write_table

    # A draft is there to be edited, so an earlier one is never replaced.
    if options.output and (options.output.exists() or options.output.suffix.lower() != ".csv"):
        raise InputError(f"-o must name a new .csv file, and {options.output} is none.")
    if options.output and is_table(options.input):
        raise InputError("The input is a cohort table already. Leave out -o.")
    if options.output and options.link and options.output.resolve() == options.link.resolve():
        raise InputError("--link holds identifiers, and needs a file of its own. Name another.")
    found = inspect_input(options.input, options.link)
    print(found.summary)
    if options.output and found.table is not None:
        options.output.parent.mkdir(parents=True, exist_ok=True)
        write_table(found.table, options.output)
    return int(not found.usable)


def _annotate(options: Namespace) -> None:
    from neurovasc.annotate.session import annotate

    names = ("mask", "from_model", "model", "exposures", "series", "decisions")
    extra = {name: getattr(options, name) for name in names}
    annotate(options.method, options.input, options.output, **extra)


def _simulate(options: Namespace) -> None:
    from neurovasc.cohort.simulated import simulate_cohort

    table = simulate_cohort(options.method, options.output, options.count, options.seed)
    print(f"{options.count} simulated scans: {table}")


def _run(options: Namespace) -> None:
    from neurovasc.book.execute import run_notebook

    print(run_notebook(options.notebook, options.output, dict(options.parameter)))


def _book(options: Namespace) -> None:
    from neurovasc.book.build import build_book

    print(build_book(options.output))


def _exercises(options: Namespace) -> None:
    from neurovasc.book.students import write_student_notebooks

    for name, is_written in write_student_notebooks(options.output).items():
        print(f"{options.output / name}{'' if is_written else ' has been edited, and was kept.'}")


def _fetch(options: Namespace) -> None:
    from neurovasc.manifest.fetch import data_folder, fetch

    fetch(options.names)
    print(f"The data is in {data_folder()}")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="neurovasc",
        description="Cerebral vessels in 4D CT and carotid calcium in plain CT. For research only.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, work: Callable[[Namespace], int | None], text: str, folder: bool = True
    ) -> ArgumentParser:
        child = commands.add_parser(name, help=text, description=text)
        child.set_defaults(work=work)
        if folder:
            child.add_argument(
                "-o", "--output", type=Path, required=True, metavar="DIR", help="output folder"
            )
        return child

    def add_input(child: ArgumentParser, options: Iterable[Option] = ()) -> None:
        text = "a scan (file, DICOM folder or zip) or a cohort table"
        child.add_argument("input", type=Path, help=text)
        for option in options:
            name = "--" + option.name.replace("_", "-")
            if option.is_flag:
                child.add_argument(name, action="store_true", help=option.help)
            else:
                child.add_argument(name, type=option.type, metavar=option.metavar, help=option.help)

    model = Option("model", "segment", "DIR", "a model folder; default: the shipped model", Path)
    for method in METHODS.values():
        child = command(method.name, _apply, method.help)
        add_input(child, [model, *method.options])
        text = "a running Dask scheduler; default: a local cluster"
        child.add_argument("--scheduler", metavar="ADDRESS", help=text)

    inspect = command(
        "inspect", _inspect, "say what an input holds and which method can use it", False
    )
    annotate = command("annotate", _annotate, "draw or correct a reference mask")
    simulate = command("simulate", _simulate, "write simulated scans, references and cohort.csv")
    for child in (annotate, simulate):
        child.add_argument("method", choices=METHODS)
    reading = (each for m in METHODS.values() for each in m.options if each.step == "read")
    add_input(annotate, [model, *dict.fromkeys(reading)])
    add_input(inspect)
    inspect.add_argument("-o", "--output", type=Path, metavar="CSV", help="draft a cohort table")
    text = "write each id's patient id, accession number and study date to this new CSV file alone"
    inspect.add_argument("--link", type=Path, metavar="FILE", help=text)
    start = annotate.add_mutually_exclusive_group()
    start.add_argument("--mask", type=Path, metavar="FILE", help="start from this mask")
    start.add_argument("--from-model", action="store_true", help="start from the model's result")
    text = "start from the model's result without the lesions removed in quality control"
    annotate.add_argument("--decisions", type=Path, metavar="FILE", help=text)
    simulate.add_argument("-n", "--count", type=int, default=4, help="how many (default: 4)")
    simulate.add_argument("--seed", type=int, default=0)

    run = command("run", _run, "run a notebook, and write its results and one HTML page")
    run.add_argument("notebook", help="a name such as stroke_risk, or a path")
    run.add_argument(
        "-p", "--parameter", nargs=2, action="append", default=[], metavar=("NAME", "VALUE")
    )
    command("book", _book, "execute the notebooks and render the book into DIR/html")
    command("exercises", _exercises, "write the students' notebooks, without solutions")
    fetch = command("fetch", _fetch, "download the public data", False)
    fetch.add_argument("names", nargs="*", metavar="NAME", help="default: all sets")
    return parser
