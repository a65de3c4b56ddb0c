"""import_files.py FOLDER DATABASE WORD: stores the files' passages in SQLite's FTS5, and prints how many files hold
the word. A library is imported only when its format is met, as the start is part of the time."""

import csv
import sqlite3
import sys
from pathlib import Path


def passages(path: Path) -> list[str]:
    match path.suffix:
        case ".pdf":
            from pypdfium2 import PdfDocument  # type: ignore[import-untyped]

            return [page.get_textpage().get_text_range() for page in PdfDocument(path)]
        case ".html":
            from trafilatura import extract

            return (extract(path.read_text(), include_comments=False) or "").splitlines()
        case ".docx":
            from docx import Document

            return [paragraph.text for paragraph in Document(str(path)).paragraphs]
        case ".xlsx":
            from openpyxl import load_workbook

            return ["; ".join(map(str, row)) for sheet in load_workbook(path, read_only=True) for row in sheet.values]
        case ".csv":
            return ["; ".join(row) for row in csv.reader(path.read_text().splitlines())]
        case _:
            return path.read_text().split("\n\n")


def main(folder: str, file: str, word: str) -> None:
    with sqlite3.connect(file) as database:
        database.execute("CREATE VIRTUAL TABLE passages USING fts5(document, text, tokenize = porter)")
        for path in Path(folder).iterdir():
            database.executemany("INSERT INTO passages VALUES (?, ?)", ((path.name, text) for text in passages(path)))
    print(*database.execute("SELECT COUNT(DISTINCT document) FROM passages(?)", [word]).fetchone())


if __name__ == "__main__":
    main(*sys.argv[1:])
