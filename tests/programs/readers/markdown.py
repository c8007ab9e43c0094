"""Prints a Markdown file as HTML, as a forum would show it. Usage: markdown.py FILE"""

import sys
from pathlib import Path

from markdown_it import MarkdownIt

print(
    MarkdownIt("commonmark")
    .enable(["table", "strikethrough"])
    .render(Path(sys.argv[1]).read_text())
)
