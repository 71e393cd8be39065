"""Print a table from inside scripts/offline.sh: `offline MODULE FUNCTION`, its arguments piped."""

import os
import pickle
import sys
from importlib import import_module

from tests.cluster.servers import ISOLATION, has_only_loopback, users_cloud_variables

if __name__ == "__main__":
    if not has_only_loopback():
        sys.exit(__doc__)
    for name in users_cloud_variables():
        del os.environ[name]
    os.environ.update(ISOLATION)
    table = getattr(import_module(sys.argv[1]), sys.argv[2]).__wrapped__
    print(*table(*pickle.load(sys.stdin.buffer)), sep="\n")
