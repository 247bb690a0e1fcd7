"""Step through a cohort, and save the open scan as it changes. Nothing here needs a window."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from neurovasc.annotate.open_scan import OpenScan, Options
from neurovasc.annotate.start import Row, open_row
from neurovasc.annotate.store import FINISHED, MASK, SCAN, AnnotationFacts, AnnotationStore
from neurovasc.errors import InputError
from neurovasc.io.mask import read_mask
from neurovasc.io.output import digest
from neurovasc.progress import track


class CohortWork:
    """The open :class:`~neurovasc.annotate.open_scan.OpenScan`, and the state of every row.

    A scan that was only looked at is not saved: an empty mask would read as "no calcium".
    """

    def __init__(self, store: AnnotationStore, options: Options) -> None:
        self.store, self.options = store, options
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._saved_before = False
        facts = store.facts()
        #: For each row: finished, in progress, or empty if nothing is saved.
        self.states = [saved.state if saved else "" for saved in facts]
        self.position, self.case = self._open(self.next_unfinished(0) or 0, 1)
        try:
            self._bring_up_to_date(facts)
        except OSError as error:
            self.case.note += f" The table could not be brought up to date: {error}"

    @property
    def row(self) -> Row:
        """The open scan's row of the cohort."""
        return self.store.rows[self.position]

    @property
    def unsaved(self) -> bool:
        """Whether an edit is not yet known to be on disk."""
        return self.case.changed or self._writing is not None

    def next_unfinished(self, start: int) -> int | None:
        """The first row from ``start`` on that is not finished."""
        return next((i for i in range(start, len(self.states)) if self.states[i] != FINISHED), None)

    def save(self) -> None:
        """Start to write the edits and the table, unless a write is under way. It does not wait."""
        if self._writing and not self._writing.done():
            return
        self._wait()
        if self.case.changed:
            case, images = self.case, self.case.snapshot()
            if not self._saved_before and case.original.source.corrected:
                images[SCAN] = case.original
            saved = case.saved.model_copy(update={"measures": case.measures()})

            def write() -> None:
                self.store.write(case.folder, images, saved)
                self.store.write_table()

            case.changed, self._saved_before = False, True
            self.states[self.position] = saved.state
            self._writing = self._writer.submit(write)

    def flush(self) -> None:
        """Write all that is unsaved; return when it is on disk."""
        self._wait()
        self.save()
        self._wait()

    def finish(self) -> None:
        """Mark the open scan as finished, as it is, even if that is empty."""
        self.case.saved.finished = self.case.changed = True
        self.flush()

    def reopen(self) -> None:
        """Put the open scan in progress again. Its mask is then no reference."""
        self.case.saved.finished, self.case.changed = False, True
        self.flush()

    def go(self, position: int) -> None:
        """Open another row, or the nearest readable one beyond it."""
        self.flush()
        self.position, self.case = self._open(position, 1 if position >= self.position else -1)
        self._saved_before = False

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

    def _bring_up_to_date(self, facts: list[AnnotationFacts | None]) -> None:
        """Make the saved numbers and the table agree with the masks on disk.

        They may not if a window was killed as it saved, if another program edited a mask, or if
        version 0.1.0 measured it, whose left and right were not the head frame's.
        """
        stale = [
            (row, saved)
            for row, saved in zip(self.store.rows, facts, strict=True)
            if saved and saved.measured != digest(self.store.folder(row) / MASK)
        ]
        for row, saved in track(stale, "Measuring saved annotations again"):
            try:
                self.store.write_facts(self.store.folder(row), self._measure_again(row, saved))
            except InputError:
                continue  # the window says why when this row is opened
        if self.store.table_is_behind():
            self.store.write_table()

    def _measure_again(self, row: Row, saved: AnnotationFacts) -> AnnotationFacts:
        folder = self.store.folder(row)
        if list(saved.measures) == ["volume_mm3"]:  # for which no scan need be read
            saved.measures = {"volume_mm3": read_mask(folder / MASK).volume}
        else:
            case = open_row(row, folder, replace(self.options, mask=None))
            saved.measures, saved.head_frame = case.measures(), case.saved.head_frame
        saved.measured = digest(folder / MASK)
        return saved

    def _wait(self) -> None:
        writing, self._writing = self._writing, None
        try:
            if writing:
                writing.result()
        except Exception:
            self.case.changed, self._saved_before = True, False  # so that the next save tries again
            raise
