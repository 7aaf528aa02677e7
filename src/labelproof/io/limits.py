"""Sizes past which input is refused. Each is far above real use."""

from zipfile import ZipFile

from labelproof._util.errors import InputError

MOST_CLASSES = 2_000
MOST_COLUMNS = 20_000
MOST_LINE_BYTES = 2_000_000
MOST_SHEET_CELLS = 100_000_000
MOST_CONFUSIONS = 100_000_000
MOST_PIXELS = 120_000_000
MOST_UNPACKED_BYTES = 16 * 2**30


def check_width(columns: int, source: object) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep fewer columns, and check that the rows and columns are not swapped."
        )


def check_sheet(cells: int, source: object) -> None:
    if cells > MOST_SHEET_CELLS:
        raise InputError(
            f"{source} spreads over more than the limit of {MOST_SHEET_CELLS:,} cells in one "
            "sheet. Delete what is not part of the table, or save it as CSV."
        )


def check_crowd(pairs: int, classes: int) -> None:
    """The consensus holds a probability for each class and each label that an annotator gave."""
    if pairs * classes > MOST_CONFUSIONS:
        raise InputError(
            f"The votes have {pairs:,} pairs of an annotator and a label, and {classes:,} classes. "
            f"The limit is {MOST_CONFUSIONS:,} for their product. Give those annotators who cast "
            "few votes one shared name."
        )


def check_unpacked(archive: ZipFile, source: object) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{source} unpacks to {size / 2**30:,.1f} GiB, and the limit is "
            f"{MOST_UNPACKED_BYTES / 2**30:g} GiB. Use fewer rows, or give images as a folder."
        )
