"""On the path of the executors' Python: records who commits each shard, and can hold them up."""

import os
import sys
import time

FOLDER = os.environ["SHARD_WITNESS"]
committed = []


def watch(event, arguments):
    if event != "os.rename" or not (name := os.fsdecode(arguments[1])).endswith(".tfrecord"):
        return
    while committed and os.path.exists(f"{FOLDER}/hold"):
        open(f"{FOLDER}/held-{os.getpid()}", "w").close()
        time.sleep(0.1)
    committed.append(name)
    open(f"{FOLDER}/commit-{os.getpid()}-{os.path.basename(name)}", "w").close()


sys.addaudithook(watch)
