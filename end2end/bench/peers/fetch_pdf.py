"""fetch_pdf.py URL RUNS: downloads a PDF and takes its text with PDFium. Prints the text and the median ms."""

import json
import statistics
import sys
import timeit
from urllib.request import ProxyHandler, build_opener

from pypdfium2 import PdfDocument  # type: ignore[import-untyped]


def main(url: str, runs: int) -> None:
    opener = build_opener(ProxyHandler({}))

    def fetch() -> str:
        with opener.open(url) as response:
            return "\n\n".join(page.get_textpage().get_text_range() for page in PdfDocument(response.read()))

    text = fetch()
    seconds = statistics.median(timeit.repeat(fetch, number=1, repeat=runs))
    json.dump({"text": text, "milliseconds": seconds * 1000}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
