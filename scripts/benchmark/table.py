"""A row of the result table."""

from dataclasses import dataclass


@dataclass
class Row:
    what: str
    bare: str = ""
    cuwhy: str = ""
    peers: str = ""
    target: str = ""
    verdict: str = ""
