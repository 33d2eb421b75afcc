"""Phylogenetic comparative analysis in linear time.

The public names are listed once, in ``__init__.pyi``, and load on first use.
"""

import lazy_loader

from cladence.base.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
