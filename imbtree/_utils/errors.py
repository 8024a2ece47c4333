"""Errors that an option would cure. The command line gives the same advice with its own flags."""

from enum import StrEnum


class Remedy(StrEnum):
    """What to do about an error, in the words of the library's parameters."""

    ENCODING = "set encoding"
    ENCODING_IF_TEXT = "if it is text, set encoding"
    DECIMAL = "set decimal to '.' or ','"
    DAY_ORDER = "set dayfirst to say which"
    FIRST_YEAR = "set first_year to the earliest year that the file can mean"
    QUOTECHAR = "set quotechar"
    HEADER = "set header_line to the line of the names, or to 0 if there is none"
    ROW = "correct it, or set header_line or quotechar"
    CELL = "correct it, ignore the column, or set its type to nominal"
    IGNORE = "ignore the column"
    RENAME = "rename one, or ignore the column"
    TARGET = "choose one as the target"
    NO_WEIGHTS = "drop the weights"
    ROWS = "give X, with rows that it was not fitted to"
    LABELLED_ROWS = "give X and y, with rows that it was not fitted to"


class InputError(ValueError):
    """A problem with the input, and its remedy if there is one."""

    def __init__(self, problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(f"{problem}; {remedy}" if remedy else problem)
        self.problem, self.remedy = problem, remedy
