"""One progress bar for all long work."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Yield the items, with a bar on standard error once the work has taken two seconds."""
    return tqdm(items, desc=label, total=total, delay=2, mininterval=1, leave=False)
