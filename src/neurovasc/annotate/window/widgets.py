"""Qt's controls as the window needs them. Only a number's box takes keys from the planes."""

from collections.abc import Callable, Iterable, Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QDoubleSpinBox,
    QGridLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from neurovasc.report.style import BLUE


def label(text: str = "") -> QLabel:
    """A label that wraps, and shows a user's ids and paths as plain text."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    return widget


def button(text: str, action: Callable[[], object]) -> QPushButton:
    """A button that Space and Enter never press."""
    widget = QPushButton(text)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.clicked.connect(lambda _: action())
    return widget


def number(value: float, low: float, high: float, step: float, unit: str) -> QDoubleSpinBox:
    """A box for a number."""
    widget = QDoubleSpinBox()
    widget.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    widget.setDecimals(0 if step >= 1 else 1)
    widget.setRange(low, high)
    widget.setSingleStep(step)
    widget.setSuffix(f" {unit}")
    widget.setValue(value)
    return widget


def menu(choices: Iterable[tuple[str, object]]) -> QComboBox:
    """A drop-down list of named values."""
    widget = QComboBox()
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for name, value in choices:
        widget.addItem(name, value)
    if choices_view := widget.view():  # long names are cut short only while the list is closed
        choices_view.setMinimumWidth(choices_view.sizeHintForColumn(0))
    return widget


def row(*widgets: QWidget) -> QWidget:
    """Widgets side by side."""
    box = QWidget()
    layout = QHBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return box


def group(title: str, *widgets: QWidget) -> QGroupBox:
    """Widgets under each other, with a title."""
    box = QGroupBox(title)
    layout = QVBoxLayout(box)
    layout.setContentsMargins(4, 4, 4, 4)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return box


class Choices(QWidget):
    """Buttons in two columns, of which one is down."""

    def __init__(self, names: Sequence[str], chosen: Callable[[int], None]) -> None:
        super().__init__()
        self.buttons = QButtonGroup(self)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for position, name in enumerate(names):
            choice = QPushButton(name)
            choice.setCheckable(True)
            choice.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.buttons.addButton(choice, position)
            layout.addWidget(choice, *divmod(position, 2))
        self.setStyleSheet(f"QPushButton:checked {{ background: {BLUE} }}")
        self.buttons.idClicked.connect(chosen)

    def show_chosen(self, position: int | None) -> None:
        """Show this button as down, or none."""
        self.buttons.setExclusive(False)
        for at, choice in enumerate(self.buttons.buttons()):
            choice.setChecked(at == position)
        self.buttons.setExclusive(True)


class Rows(QTreeWidget):
    """A table of text, whose rows are chosen by a click and by nothing else."""

    def __init__(self, headings: Sequence[str], chosen: Callable[[int], None]) -> None:
        super().__init__()
        self.setHeaderLabels(headings)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(80)
        self.itemClicked.connect(lambda item, _: chosen(self.indexOfTopLevelItem(item)))

    def show_rows(self, rows: Iterable[Sequence[str]]) -> None:
        """Replace all rows."""
        self.clear()
        self.addTopLevelItems([QTreeWidgetItem(list(cells)) for cells in rows])
        for column in range(self.columnCount()):
            self.resizeColumnToContents(column)

    def show_cell(self, position: int, column: int, text: str) -> None:
        """Replace one cell."""
        if item := self.topLevelItem(position):
            item.setText(column, text)

    def show_chosen(self, position: int | None) -> None:
        """Highlight this row, or none."""
        self.setCurrentItem(None if position is None else self.topLevelItem(position))
