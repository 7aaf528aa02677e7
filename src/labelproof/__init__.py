"""Find wrong labels, train on noisy ones, audit classifiers, and choose what to label.

The names in `__all__` are public. Everything else is private and may change.
"""

import lazy_loader

__version__ = "0.2.0"

# Each name in __init__.pyi is imported on first use, so that only training loads PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
