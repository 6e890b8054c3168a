"""A dark look, for a dim room."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

PANEL = "#11151a"
RULE = "#2a323c"
TEXT = "#e8edf2"
MUTED = "#9aa5b1"

STYLE = f"""
QWidget {{ background: {PANEL}; color: {TEXT}; font-size: 14px; }}
QLabel[kind="heading"] {{ color: {MUTED}; font-size: 12px; font-weight: 600; padding-top: 8px;
                          border-top: 1px solid {RULE}; }}
QLabel[kind="view"] {{ font-size: 26px; font-weight: 600; }}
QLabel[kind="state"] {{ font-size: 18px; font-weight: 600; }}
QLabel[kind="verdict"] {{ font-size: 17px; font-weight: 600; }}
QLabel[kind="small"] {{ color: {MUTED}; font-size: 12px; }}
QProgressBar {{ background: {PANEL}; border: none; max-height: 4px; }}
QProgressBar::chunk {{ background: {MUTED}; }}
"""


class Text(QLabel):
    """Plain text whatever it holds: a pack's names are never read as markup."""

    def __init__(self, kind: str = "", text: str = "", *, wrap: bool = True) -> None:
        super().__init__(text)
        self.setProperty("kind", kind)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setIndent(0)
        self._colour = ""

    def say(self, text: str, colour: str = "") -> None:
        self.setText(text)
        if colour != self._colour:  # restyling is slow
            self._colour = colour
            self.setStyleSheet(f"color: {colour}" if colour else "")
