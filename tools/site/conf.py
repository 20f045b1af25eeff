"""Sphinx's settings for `make docs`. The source folder is the repository's root.

So the Markdown pages and the notebooks keep the relative links that work on GitHub.
"""

import importlib
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(ROOT), str(Path(__file__).parent)]

project = "glassgrad"
release = importlib.import_module("autograd").__version__
extensions = ["myst_nb", "contents", "formulas", "reference"]

root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**", "notebooks/*"]
exclude_patterns = [".*", "build"]

myst_enable_extensions = ["colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 4
myst_dmath_double_inline = True
smartquotes = False
nb_execution_mode = "off"
nb_merge_streams = True

toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = ["static"]
html_css_files = ["site.css"]
html_extra_path = ["index.html"]
html_math_renderer = "mathml"
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # a page that is opened as a file may not fetch the others
