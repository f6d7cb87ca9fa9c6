"""What the daemon says became of rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rejection:
    """A bad row. `line` counts from 1 through all that its producer has sent."""

    line: int | None
    column: str | None
    cause: str
    text: str

    def __str__(self) -> str:
        place = [f"line {self.line}"] if self.line else []
        place += [f'column "{self.column}"'] if self.column else []
        return f"{', '.join(place)}: {self.cause}" if place else self.cause


@dataclass(frozen=True)
class Receipt:
    """All the rows of a producer that are acknowledged, and some of the latest rejections."""

    accepted: int = 0
    rejected: int = 0
    unread: int = 0  # Good rows that came while no job was reading the table, and were not kept.
    rejections: tuple[Rejection, ...] = ()

    def __str__(self) -> str:
        return f"accepted {self.accepted}, rejected {self.rejected}, unread {self.unread}"
