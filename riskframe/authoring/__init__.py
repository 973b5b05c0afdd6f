"""For plugin authors: starting a plugin, listing what is installed, and ranking a discovery."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
