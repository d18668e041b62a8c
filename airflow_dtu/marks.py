"""What a cell is beyond its text, and the kinds of cell that reject their row."""

from enum import IntEnum


class Mark(IntEnum):
    """The kind of a cell: text, a native value, or one of the faults in MARK_FAULTS."""

    TEXT = 0
    NATIVE = 1
    """A number or date that was stored as one, so that no spelling convention applies."""
    ERROR = 2
    NO_RESULT = 3
    NO_SUCH_DATE = 4
    INEXACT = 5
    BINARY = 6
    COVERED = 7
    SHORTENED = 8
    REPEATED = 9
    NESTED = 10
    NOT_NESTED = 11
    LARGE_FLOAT = 12
    NOT_FINITE = 13
    LEFT_OUT = 14


MARK_FAULTS = {
    Mark.LEFT_OUT: "is not in the message. If that means empty, set the field's `optional: true`",
    Mark.NOT_FINITE: "is not a number, but stands for a missing or endless one",
    Mark.ERROR: "is an error cell",
    Mark.NO_RESULT: "is a formula with no stored result: open the workbook in Excel and save it",
    Mark.NO_SUCH_DATE: "is a date cell that holds no real date",
    Mark.INEXACT: "is a number with more digits than Excel keeps: store it as text",
    Mark.BINARY: "is binary data: convert it in the query",
    Mark.COVERED: "is hidden under a merged cell that shows another value: unmerge the cells",
    Mark.SHORTENED: "is a long number that Excel has shortened: get the file with all its digits",
    Mark.REPEATED: "occurs more than once in its record",
    Mark.NESTED: "holds other values, and is none itself",
    Mark.NOT_NESTED: "is a plain value, where the column's path leads further",
    Mark.LARGE_FLOAT: "is a float too large to be exact: keep long numbers as integers or text",
}
