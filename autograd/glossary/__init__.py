"""What the engine's ops compute, and what its parameters mean where a docstring does not say."""

from autograd.glossary import arrays, graphs, pytorch
from autograd.support.docstrings import Glossary

explain = Glossary("autograd", arrays.TEXTS, pytorch.TEXTS, graphs.TEXTS).explain
