"""The site's menu is made from the tables of its index pages, which also read well on GitHub.

Each row that begins with a link is an entry, under the heading of its section. A page that no
such row leads to fails the build.
"""

import re

INDEXES = ("docs/index", "docs/reference/index", "notebooks/README")


def add_menu(app, name, source):
    if name not in INDEXES:
        return
    # The reference exists only in the site, so the page cannot link to it on GitHub.
    source[0] = source[0].replace("| Reference |", "| [Reference](reference/index.md) |")
    for section in re.split(r"^(?=## )", source[0], flags=re.MULTILINE):
        rows = re.findall(r"^\| \[(.+?)\]\(([^)#]+)\.(?:md|ipynb)\)", section, re.MULTILINE)
        if rows:
            caption = re.match(r"## (.*)", section)
            lines = [":hidden:", *([f":caption: {caption[1]}"] if caption else []), ""]
            lines += [f"{title.replace('`', '')} <{page}>" for title, page in rows]
            source[0] += "\n".join(["\n\n```{toctree}", *lines, "```\n"])


def setup(app):
    app.connect("source-read", add_menu)
    return {"parallel_read_safe": True}
