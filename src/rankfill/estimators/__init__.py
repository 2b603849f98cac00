"""scikit-learn estimators on rankfill's solvers."""

import lazy_loader

# scikit-learn takes a second to import. The commands use only the modules that do without it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
