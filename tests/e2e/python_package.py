"""The Python package, imported from its source."""

import sys

from harness import ROOT

sys.path.insert(0, str(ROOT / "ingress" / "python"))

import penstock

__all__ = ["penstock"]
