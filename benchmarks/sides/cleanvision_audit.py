"""Print cleanvision's groups of copies as JSON: `cleanvision_audit FOLDER [--same-issues]`."""

import json
import os
import sys
from contextlib import redirect_stdout

from cleanvision import Imagelab

_COPIES = "exact_duplicates", "near_duplicates"
_SAME_AS_OURS = (*_COPIES, "dark", "light", "odd_size", "odd_aspect_ratio")

if __name__ == "__main__":
    issues = {name: {} for name in _SAME_AS_OURS} if "--same-issues" in sys.argv else None
    with redirect_stdout(sys.stderr):
        lab = Imagelab(data_path=sys.argv[1], verbose=False)
        lab.find_issues(issues, n_jobs=len(os.sched_getaffinity(0)), verbose=False)
    print(json.dumps([names for kind in _COPIES for names in lab.info[kind]["sets"]]))
