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
extensions = ["myst_nb", "sphinx_copybutton"]
extensions += ["contents", "formulas", "links", "pages", "reference", "search"]  # in this folder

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
html_favicon = "static/icon.svg"
html_static_path = ["static", str(ROOT / "build/static")]  # assets.py makes the second
templates_path = ["templates"]
html_css_files = ["site.css"]
html_extra_path = ["index.html"]
html_math_renderer = "mathml"
html_copy_source = html_show_copyright = html_use_index = False

# The button copies code: no output, and of a session at the prompt only what was typed.
copybutton_selector = "div:not(.highlight-text, .output) > div.highlight > pre"
copybutton_prompt_text = r">>> |\.\.\. "
copybutton_prompt_is_regexp = True
