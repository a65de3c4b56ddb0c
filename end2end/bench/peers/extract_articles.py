"""Python's trafilatura on the given pages: prints their texts, and the pages for each second of CPU time."""

import gzip
import json
import sys
import time
from pathlib import Path

import trafilatura


def extract_all(pages: list[str]) -> list[str]:
    return [trafilatura.extract(page, include_comments=False) or "" for page in pages]


def main(rounds: int, paths: list[str]) -> None:
    pages = [gzip.decompress(Path(path).read_bytes()).decode() for path in paths]
    texts = extract_all(pages)
    began = time.process_time()
    for _ in range(rounds):
        extract_all(pages)
    rate = rounds * len(pages) / (time.process_time() - began)
    json.dump({"texts": texts, "rate": rate, "version": trafilatura.__version__}, sys.stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
