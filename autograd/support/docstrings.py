"""Docstrings that explain every parameter, though a text that many share is written once.

A docstring is in Google's style: prose, then `Args:`, `Returns:` and `Attributes:`, then examples.
Its source holds only what is special to it. When its package is imported, a `Glossary` adds the
other parameters, in the order of the signature, and the defaults. No function is wrapped.
"""

import functools
import inspect
import re
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Any

_HEADINGS = ("Args:", "Returns:", "Attributes:")
_NO_DEFAULT = ...
_RECEIVERS = [("self", _NO_DEFAULT)], [("cls", _NO_DEFAULT)]
_HEAD = re.compile(r"([*\w]+)(?: \((.*?)\))?")
_LINE = re.compile(r"\S.{0,83}(?= |$)")  # `textwrap` would take longer than all the rest


class Glossary:
    """The shared texts of a package.

    A table maps modules, with spaces between them, to entries that hold for all that is defined
    in or below them. `axis: text` explains a parameter, and `axis (sort, flip): text` does so for
    those functions, methods or classes alone. The nearest module wins. `Returns` may stand in
    place of a parameter, and so may `Note`, a further paragraph for a function.
    """

    def __init__(self, package: str, *tables: Mapping[str, str]) -> None:
        self.package = package
        self.blocks = [(key.split(), block) for table in tables for key, block in table.items()]
        self.texts: dict[str, dict[str, str]] = {"": {}}  # by module, read on first use
        self.sources: dict[Any, str] = {}  # what each docstring was before it was completed

    def explain(self, *namespaces: Mapping[str, Any]) -> None:
        """Complete the docstrings of the public functions and classes in some `globals()`."""
        if sys.flags.optimize > 1:  # which has taken the docstrings away
            return
        for name, x in (row for names in namespaces for row in names.items() if row[0][0] != "_"):
            if isinstance(x, FunctionType):
                self._complete(x, x.__doc__, x, (name,))
            elif isinstance(x, type):
                self._explain_class(x)

    def _explain_class(self, kind: type[Any]) -> None:
        if kind in self.sources or not self._is_ours(kind):
            return
        for base in kind.__bases__:
            self._explain_class(base)
        self.sources[kind] = ""
        made_by = kind.__new__ if issubclass(kind, tuple | str) else kind.__init__
        self._complete(kind, kind.__doc__, made_by, (kind.__name__,))
        for name, member in (row for row in vars(kind).items() if row[0][0] != "_"):
            method = member if isinstance(member, FunctionType) else _held_by(member)
            if method and method not in self.sources:
                doc = method.__doc__ or self._inherited(kind, name)
                self._complete(method, doc, method, (name, kind.__name__))

    def _inherited(self, kind: type, name: str) -> str | None:
        methods = (vars(base).get(name) for base in kind.__mro__[1:])
        return next(filter(None, map(self.sources.get, methods)), None)

    def _is_ours(self, x: Any) -> bool:
        return (x.__module__ or "").partition(".")[0] == self.package

    def _complete(self, x: Any, doc: str | None, function: Any, names: tuple[str, ...]) -> None:
        if doc is None or self.sources.get(x) or not self._is_ours(x):
            return
        self.sources[x] = doc
        function = inspect.unwrap(function) if hasattr(function, "__wrapped__") else function
        is_class = isinstance(x, type)
        # A function's `__module__` may name the package, for the sake of pickles.
        home = (
            x.__module__ if is_class else getattr(function, "__globals__", {}).get("__name__", "")
        )
        texts = self._texts_for(home)
        owners = [f" {name}" for name in (*names, getattr(function, "__name__", names[0]))]

        def shared(key: str, by_default: bool = True) -> str | None:
            for owner in owners:
                if key + owner in texts:
                    return texts[key + owner]
            return texts.get(key) if by_default else None

        prose, sections, examples = _parts(doc)
        own = dict(_entries(sections.get("Args:", "")))
        parameters = _parameters(function)[is_class:]
        if len(names) > 1 and parameters[:1] in _RECEIVERS:
            del parameters[0]
        lines = [
            entry(name, text + _default(default))
            for name, default in parameters
            if (text := own.pop(name, None) or shared(name))
        ]
        lines += [entry(*row) for row in own.items()]  # a stale entry stays, for the tests to find
        sections["Args:"] = "\n".join(lines)
        if result := shared("Returns", by_default=not is_class and len(names) == 1):
            sections.setdefault("Returns:", _wrapped(result, "    ", "    "))
        if "Attributes:" in sections:
            sections["Attributes:"] = "\n".join(
                entry(name, text or shared(name) or "")
                for name, text in _entries(sections["Attributes:"])
            )
        if note := shared("Note", by_default=False):
            prose.append(_wrapped(note, "", ""))
        found = [f"{heading}\n{text}" for heading in _HEADINGS if (text := sections.get(heading))]
        x.__doc__ = "\n\n".join([*prose, *found, *examples])

    def _texts_for(self, module: str) -> dict[str, str]:
        """A module's own texts, over those of the packages above it."""
        if module not in self.texts:
            texts = self.texts[module] = dict(self._texts_for(module.rpartition(".")[0]))
            for modules, block in self.blocks:
                if module in modules:
                    texts.update(_entries(block))
        return self.texts[module]


def _held_by(member: Any) -> FunctionType | None:
    """The function in a static method, a class method or another descriptor that names one."""
    function = getattr(member, "__func__", None)
    return function if isinstance(function, FunctionType) else None


def _parts(doc: str) -> tuple[list[str], dict[str, str], list[str]]:
    """The paragraphs before the examples, the sections by heading, and the paragraphs after."""
    if "\n" not in doc:
        return [doc], {}, []
    prose: list[str] = []
    examples: list[str] = []
    sections = {}
    for paragraph in inspect.cleandoc(doc).split("\n\n"):
        heading, _, text = paragraph.partition("\n")
        if heading in _HEADINGS:
            sections[heading] = text
        else:
            (examples if examples or paragraph.startswith(">>>") else prose).append(paragraph)
    return prose, sections, examples


@functools.cache
def _entries(block: str) -> list[tuple[str, str]]:
    """The entries `a, b (f, g): text` of a block, under the keys "a", "b f" and "b g"."""
    lines = (line.strip().partition(": ") for line in block.replace("\n        ", " ").split("\n"))
    return [
        (f"{name} {owner}".rstrip(), text)
        for head, _, text in lines
        for name, owners in _HEAD.findall(head)
        for owner in owners.split(", ")
    ]


def _parameters(function: Any) -> list[tuple[str, Any]]:
    """Names and defaults, as `inspect.signature` gives them in ten times the time."""
    if hasattr(function, "__signature__"):  # an op or its method, which have no defaults
        return [(name, _NO_DEFAULT) for name in function.__signature__.parameters]
    if not isinstance(function, FunctionType):
        return []
    code, defaults = function.__code__, function.__defaults__ or ()
    names, n = code.co_varnames, code.co_argcount
    end = n + code.co_kwonlyargcount
    starred = iter(names[end:])
    found = list(zip(names, (_NO_DEFAULT,) * (n - len(defaults)) + defaults, strict=False))
    if code.co_flags & inspect.CO_VARARGS:
        found.append((f"*{next(starred)}", _NO_DEFAULT))
    keywords = function.__kwdefaults__ or {}
    found += [(name, keywords.get(name, _NO_DEFAULT)) for name in names[n:end]]
    if code.co_flags & inspect.CO_VARKEYWORDS:
        found.append((f"**{next(starred)}", _NO_DEFAULT))
    return found


def _default(value: Any) -> str:
    if value is _NO_DEFAULT:
        return ""
    shown = repr(round(value, 4) if type(value) is float and value > 0.1 else value)
    shown = getattr(value, "__name__", shown).replace("'", '"')
    return f" Default:\0{shown}."  # no line breaks at the \0


@functools.cache
def entry(name: str, text: str) -> str:
    """A line of a section, wrapped."""
    return _wrapped(f"{name}: {text}", "    ", "        ").replace("\0", " ")


def _wrapped(text: str, first: str, further: str) -> str:
    return first + f"\n{further}".join(_LINE.findall(text))
