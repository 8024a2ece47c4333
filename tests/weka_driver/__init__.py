"""Weka 3.9.6 as a peer and an oracle. It needs a JDK, version 17 or later.

Weka is under the GPL, so it is fetched on first use, run in its own process and never shipped.
"""

from tests.weka_driver._client import Arff, Result, read_arff, run
from tests.weka_driver._fetch import jar
from tests.weka_driver._jvm import WekaError

__all__ = ["Arff", "Result", "WekaError", "jar", "read_arff", "run"]
