"""Matrix completion and truncated SVD. Start with `rankfill.complete` or `rankfill.svds`."""

import lazy_loader

__version__ = "0.1.0"

# Each name in __init__.pyi is imported when it is first used, so that starting is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
