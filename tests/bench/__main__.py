"""Runs the measures named as arguments, or all of them."""

import asyncio
import os
import resource
import sys
import tempfile

from sayso.server.embedded.cluster import Cluster
from sayso.settings import Settings
from tests.bench import chat, gate, growth, interfaces, measures, replay, scale, setups, stalls
from tests.bench.rig import Rig

by_name = {
    each.__name__: each
    for each in (
        *stalls.ALL,
        *measures.ALL,
        *growth.ALL,
        *gate.ALL,
        *setups.ALL,
        *interfaces.ALL,
        replay.replay,
        chat.chat,
        scale.scale,
    )
}
if unknown := set(sys.argv[1:]) - by_name.keys():
    sys.exit(f"There is no measure {min(unknown)!r}. There are: {', '.join(by_name)}.")
resource.setrlimit(resource.RLIMIT_NOFILE, (16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
with tempfile.TemporaryDirectory() as folder:
    cluster = Cluster(Settings(home=folder, postgres_bin=os.environ.get("SAYSO_POSTGRES_BIN")))
    with cluster.running() as dsn:
        for name in sys.argv[1:] or by_name:
            print(f"\n{name}: {by_name[name].__doc__}")
            asyncio.run(by_name[name](Rig(cluster, dsn, folder)))
