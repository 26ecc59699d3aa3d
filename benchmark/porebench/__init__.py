"""A benchmark for sweat pore detection in high-resolution fingerprints.

`__init__.pyi` lists the public names. Each is imported when first used, so that reading results never loads torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
