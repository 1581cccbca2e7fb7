"""Started for each rank, it trains the runs that a file lists. One process dies in KILL_SEED's run."""

import json
import os
import signal
import sys
from pathlib import Path

import dassl_ssdg
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.runtime.sharding import Shard

step, scatter, divided = Loop.step, Shard.scatter, []


def dying_step(loop):
    if (
        os.environ["RANK"] == "1"
        and int(os.environ.get("KILL_SEED", -1)) == loop.cfg.SEED
        and loop.train_state.step == 2
    ):
        os.kill(os.getpid(), signal.SIGKILL)
    return step(loop)


def counted_scatter(shard, whole):
    divided.append(len(own := scatter(shard, whole)) < len(whole))
    return own


Loop.step, Shard.scatter = dying_step, counted_scatter
for trainer, file, settings in json.loads(Path(sys.argv[1]).read_text()):
    divided.clear()
    dassl_ssdg.train(dassl_ssdg.make_config(trainer, file, settings), quiet=True)
    assert divided and all(divided), trainer
