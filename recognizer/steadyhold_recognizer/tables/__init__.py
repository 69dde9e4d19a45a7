"""Tables of precedents in files: CSV and TSV as people save them, dtControl's CSV, and SCOTS controllers."""

from steadyhold_recognizer.tables.read import read_states, read_table
from steadyhold_recognizer.tables.table import Table
from steadyhold_recognizer.tables.write import write_table

__all__ = ["Table", "read_states", "read_table", "write_table"]
