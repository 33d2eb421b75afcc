"""The sizes past which input is refused. Each lies well above real use."""

from cladence.base.errors import InputError

MAX_TIPS = 10_000_000
MAX_NODES = 3 * MAX_TIPS
# After decompression: a table, an alignment or any one tree, each of which is held whole.
MAX_FILE_BYTES = 2**30
# After decompression: a file of many trees, which is streamed.
MAX_TREE_FILE_BYTES = 2**36
# White space in a file that holds little else: a few compressed bytes can hold gigabytes of it.
MAX_PADDING_BYTES = 2**27
MAX_TABLE_CELLS = 100_000_000
MAX_TABLE_LINES = 12_000_000
# Long stretches of separators and white space. A spreadsheet can leave a million empty rows.
MAX_BLANK_BYTES = 20_000_000
# After decompression.
MAX_WORKBOOK_BYTES = 2**28
# The text of a workbook's cells. One that is stored once counts each time that it is shown.
MAX_WORKBOOK_TEXT_BYTES = 100_000_000
# Cells up to the last filled ones, empty or not: in a workbook, or in a long table once it is made wide.
MAX_SHEET_CELLS = 20_000_000
# A matrix of this side takes 3.2 GB.
MAX_DISTANCE_TAXA = 20_000
# Of traits that are modelled together. Each matrix of this side takes 200 MB.
MAX_TRAITS = 5_000
MAX_TRAITS_WITH_GAPS = 50
# For the speed of several traits as one. The passes then take about 3 GB.
MAX_NODES_BY_TRAITS = 50_000_000
# With gaps or individuals. The passes then take about 4 GB.
MAX_NODES_BY_SQUARED_TRAITS = 100_000_000


def require_within(count: int, limit: int, things: str) -> None:
    """Refuse a count past its limit; `things` completes "There are more than 1,000 ..."."""
    if count > limit:
        raise InputError(f"There are more than {limit:,} {things}, which is the limit.")
