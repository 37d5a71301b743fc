"""Adds one to the number in a file that many instances share. The file's path is the lock's name.

python update_file.py /absolute/path
"""

import sys
from pathlib import Path

import dlock

file = Path(sys.argv[1])

with dlock.Client().lock(str(file)) as hold:
    count = int(file.read_text()) if file.exists() else 0
    draft = Path(f"{file}.{hold.token}")
    draft.write_text(f"{count + 1}\n")
    hold.check()
    draft.replace(file)
