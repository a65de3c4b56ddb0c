"""Makes the JSON table on stdin into CSV, TSV or a workbook (openpyxl in its fastest mode). Prints the median ms."""

import csv
import io
import json
import statistics
import sys
import time
from datetime import date

from openpyxl import Workbook

DIALECTS = {"csv": "excel", "tsv": "excel-tab"}


def write(body: str) -> None:
    table = json.loads(body)
    if table["format"] in DIALECTS:
        text = io.StringIO()
        csv.writer(text, DIALECTS[table["format"]]).writerows([table["columns"], *table["rows"]])
        io.BytesIO().write(text.getvalue().encode())
        return
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    sheet.append(table["columns"])
    day = table["columns"].index("day")
    for row in table["rows"]:
        row[day] = date.fromisoformat(row[day])
        sheet.append(row)
    workbook.save(io.BytesIO())


def main() -> None:
    body = sys.stdin.buffer.read().decode()
    samples = []
    for _ in range(int(sys.argv[1])):
        began = time.perf_counter()
        write(body)
        samples.append((time.perf_counter() - began) * 1000)
    print(statistics.median(samples))


if __name__ == "__main__":
    main()
