"""samples.py FOLDER PAGES LAST_WORD: writes one report as FOLDER/report.txt, .html, .docx, .csv and .xlsx."""

import csv
import random
import sys
from pathlib import Path

from docx import Document
from openpyxl import Workbook

PARAGRAPHS_PER_PAGE = 10
SYLLABLES = ["ba", "ko", "mi", "ne", "ru", "sa", "te", "vo", "lan", "dor", "pes", "gun"]


def main(folder: Path, pages: int, last_word: str) -> None:
    chance = random.Random(0)
    words = ["".join(chance.choices(SYLLABLES, k=chance.randint(1, 4))) for _ in range(5000)]
    paragraphs = [" ".join(chance.choices(words, k=40)) + "." for _ in range(pages * PARAGRAPHS_PER_PAGE)]
    paragraphs[-1] += f" {last_word}."

    document, html = Document(), ""
    for page in range(pages):
        document.add_heading(f"Part {page}")
        html += f'<h2 style="break-before: page">Part {page}</h2>'
        for paragraph in paragraphs[page * PARAGRAPHS_PER_PAGE :][:PARAGRAPHS_PER_PAGE]:
            document.add_paragraph(paragraph)
            html += f"<p>{paragraph}</p>"
    document.save(str(folder / "report.docx"))
    (folder / "report.html").write_text(f"<!doctype html><html><title>Report</title><body><article>{html}</article>")
    (folder / "report.txt").write_text("\n\n".join(paragraphs))

    rows = [["Item", "Note"], *([f"Item {number}", text] for number, text in enumerate(paragraphs))]
    with (folder / "report.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    workbook = Workbook()
    for row in rows:
        workbook.worksheets[0].append(row)
    workbook.save(folder / "report.xlsx")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
