"""Cerebral vessels in 4D CT (Meijs 2017) and carotid calcium in plain CT (Bortsova 2021).

``__all__`` lists all that is supported. Each name is imported from its home when first used.
"""

import lazy_loader

__version__ = "0.2.0.dev0"

# The names are those of __init__.pyi, where editors and type checkers find them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
