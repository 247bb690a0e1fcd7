"""Step through a cohort, and save the open scan as it changes. Nothing here needs a window."""

from concurrent.futures import Future, ThreadPoolExecutor

from neurovasc.annotate.open_scan import OpenScan, Options, open_row
from neurovasc.annotate.store import SCAN, AnnotationStore
from neurovasc.errors import InputError


class CohortWork:
    """The open :class:`~neurovasc.annotate.open_scan.OpenScan`, and whether it has unsaved edits.

    A scan that was only looked at is not saved: an empty mask would read as "no calcium".
    """

    def __init__(self, store: AnnotationStore, options: Options) -> None:
        self.store, self.options = store, options
        self.changed = False
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._listed = False
        self.position, self.case = self._open(store.first_unfinished(), 1)

    def save(self) -> None:
        """Start to write the edits behind the user's back, unless a write is under way."""
        if self._writing and not self._writing.done():
            return
        self._wait()
        if self.changed:
            case, first = self.case, not self._listed
            images = case.snapshot()
            if first and case.original.source.corrected:
                images[SCAN] = case.original
            saved = case.saved.model_copy(update={"volumes": case.volumes()})

            def write() -> None:
                self.store.write(case.folder, images, saved)
                if first:
                    self.store.write_table()

            self.changed, self._listed = False, True
            self._writing = self._writer.submit(write)

    def flush(self) -> None:
        """Write all that is unsaved, and the table; return when it is on disk."""
        self._wait()
        self.save()
        self._wait()
        if self._listed:
            self.store.write_table()

    def finish(self) -> None:
        """Mark the open scan as finished, as it is, even if that is empty."""
        self.case.saved.finished = self.changed = True
        self.flush()

    def go(self, position: int) -> None:
        """Open another row, or the nearest readable one beyond it."""
        self.flush()
        self.position, self.case = self._open(position, 1 if position >= self.position else -1)
        self._listed = False

    def _open(self, position: int, step: int) -> tuple[int, OpenScan]:
        problems = []
        while 0 <= position < len(self.store.rows):
            row = self.store.rows[position]
            try:
                case = open_row(row, self.store.folder(row), self.options)
            except InputError as error:
                problems.append(f"{row['id']}: {error}" if len(self.store.rows) > 1 else str(error))
                position += step
                continue
            if problems:
                case.note += f" Passed over {len(problems)} that cannot be read. {problems[0]}"
            return position, case
        raise InputError(problems[0] if problems else "There are no more scans this way.")

    def _wait(self) -> None:
        writing, self._writing = self._writing, None
        try:
            if writing:
                writing.result()
        except OSError:
            self.changed, self._listed = True, False  # so that the next save tries again
            raise
