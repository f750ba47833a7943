"""terminal.py COLUMNS ROWS COMMAND...: runs the command on a pseudo-terminal of that size."""

import os
import pty
import sys

columns, rows, *command = sys.argv[1:]
resize_then_run = f'stty columns {columns} rows {rows} && exec "$@"'
status = pty.spawn(["sh", "-c", resize_then_run, "sh", *command])
sys.exit(os.waitstatus_to_exitcode(status))
