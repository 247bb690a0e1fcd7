"""One progress bar for all long work."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from unittest.mock import patch

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Yield the items, with a bar on standard error once the work has taken two seconds."""
    hide = bool(os.environ.get("TQDM_DISABLE"))  # tqdm itself looks only when it is imported
    return tqdm(items, desc=label, total=total, delay=2, mininterval=1, leave=False, disable=hide)


@contextmanager
def without_bars() -> Iterator[None]:
    """Show no bars, in this process or in any that it starts meanwhile."""
    with patch.dict(os.environ, TQDM_DISABLE="1"):
        yield
