"""Sphinx settings. Build the site from the repository's root with `sphinx-build docs site`."""

import re
import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path[:0] = [str(DOCS), str(DOCS.parent)]

import api_reference  # noqa: E402

import fgraph  # noqa: E402

project = html_title = "fgraph"
release = fgraph.__version__
extensions = ["myst_parser"]
source_suffix = {".md": "markdown"}
myst_heading_anchors = 4
smartquotes = False  # it would turn the "--" of an option into a dash
suppress_warnings = ["misc.highlighting_failure"]  # such a block is shown as plain text
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_show_copyright = html_copy_source = False

# Every page is in the menu. These only come first and last, and the others go between them by name.
FIRST = ["models", "examples", "choosing", "exact", "approximate", "map", "independence", "traces", "pictures"]
FIRST += ["textbook", "extending"]
FIRST += ["sequences", "images", "dense-crf", "gaussian-fields", "learning"]
FIRST += ["files", "native-format", "neighbours", "command-line", "clusters"]
LAST = ["performance", "limits", "architecture", "api", "changelog"]


def menu(pages):
    order = [*FIRST, *sorted(pages - {"index", *FIRST, *LAST}), *LAST]
    return "\n".join(["```{toctree}", ":maxdepth: 1", "", *filter(pages.__contains__, order), "```"])


def outside_link(match):
    """Sphinx copies a linked file into the site, but not a folder or a page from outside docs/."""
    path = DOCS / match[2]
    return match[1] if path.is_dir() or (path.suffix == ".md" and path.exists()) else match[0]


def complete_page(app, page, source):
    """Add the generated parts, which keeps the files themselves plain Markdown."""
    source[0] = re.sub(r"\[([^][]+)\]\((\.\./[^)#]*)[^)]*\)", outside_link, source[0])
    if page == "index":
        source[0] += "\n## Pages\n\n" + menu(app.env.found_docs)
    elif page == "api":
        source[0] += "\n" + api_reference.markdown()


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("env-get-outdated", lambda *_: ["index", "api"])
