"""python -m benchmarks [NAME ...]: see docs/performance.md."""

import argparse
import compileall
import os
import resource
import tempfile
from pathlib import Path

import addonctl
from benchmarks import audit, controller, fleet, peers, scale
from tests.support import planes

BENCHMARKS = {
    "peers": peers.run,
    "help": peers.help_time,
    "drift": controller.drift,
    "addons": controller.many_addons,
    "objects": peers.many_objects,
    "fleet": fleet.many_clusters,
    "restart": scale.restart,
    "hanging": scale.hanging,
    "rollout": scale.rollout,
    "audit": audit.run,
    "churn": fleet.churn,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all but churn")
parser.add_argument("--source", type=Path, help="a chart, or a folder of manifests; default: the demo's chart")
parser.add_argument("--values", type=Path, help="a file of values for the chart")
parser.add_argument("--namespace", default="velero")
parser.add_argument("--repeats", type=int, default=5)
parser.add_argument("--size", type=int, help="how many addons, objects, clusters or resources")
parser.add_argument("--minutes", type=float, default=20, help="of churn")
parser.add_argument("--plot", type=Path, help="write the peers' times to this SVG file")
arguments = parser.parse_args()
for unknown in set(arguments.names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {unknown}")

# As pip leaves it after an install.
compileall.compile_dir(Path(addonctl.__file__).parent, quiet=1)
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
os.environ["PATH"] = planes.path_with_programs()
# As the image sets them.
os.environ |= {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "131072"}
for name in arguments.names or [name for name in BENCHMARKS if name != "churn"]:
    print(f"\n## {name}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name](arguments, Path(folder))
