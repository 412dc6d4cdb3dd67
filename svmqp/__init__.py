"""Support vector machines and linear programs whose every answer comes with its proof.

The public names are those of ``__init__.pyi``. Each is imported on first use, so that
``import svmqp`` is quick and nobody waits for a compiler or a plotting library that they never use.
"""

# Our dependencies import these, which Python refuses once the main thread has ended.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
