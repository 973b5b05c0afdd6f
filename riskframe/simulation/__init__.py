"""Running synthetic markets, as they come or fitted to a user's model."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
