"""The sandbox's process. It prints its address, and serves until its standard input closes."""

import asyncio
import gc
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import front, web
from .aws import identity
from .aws.eks.state import Cluster
from .cloud import Cloud


async def serve(directory: Path) -> None:
    loop = asyncio.get_running_loop()
    # Each node that is being drained holds a thread.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=128))
    cloud = Cloud(directory)
    identity.add_default_callers(cloud)
    _, address = await web.listen(partial(front.answer, cloud))
    cloud.endpoint = f"http://{address}"
    # The API models are millions of objects that live for good: spare the collector from walking them.
    gc.freeze()
    print(cloud.endpoint, flush=True)

    stop = asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_reader(sys.stdin, stop.set)
    await stop.wait()
    try:
        for region in cloud.regions.values():
            for cluster in region.table(Cluster).values():
                cluster.kube.stop()
        shutil.rmtree(directory, ignore_errors=True)
    finally:
        if os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1])))
