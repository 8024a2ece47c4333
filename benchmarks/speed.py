"""Time imbtree beside its peers. With no arguments, measure all and write docs/performance.md.

A quick look at one workload:  python -m benchmarks.speed fit -w casp -p scikit-learn
"""

import argparse
import sys
from collections.abc import Sequence

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import boosting_speed, slow_paths, speed_page
from benchmarks.speed_peers import PEERS, installed_peers
from benchmarks.speed_sections import SECTIONS
from tests.cache import CACHE

RESULTS = CACHE / "speed"


def measure(name: str, workloads: Sequence[str] | None, peers: Sequence[str]) -> pd.DataFrame:
    """Return a row for each of a section's tables and models."""
    section, rows = SECTIONS[name], []
    for table in section.tables:
        if workloads is None or table in workloads:
            print(f"{name}: {table}", file=sys.stderr)
            models = [model for model in section.models if model in peers or model not in PEERS]
            rows += [{"table": table, "model": m, **section.measure(table, m)} for m in models]
    return pd.DataFrame(rows)


def main() -> None:
    arguments = _parse_arguments()
    whole = arguments.workloads is None and arguments.peers is None
    peers = installed_peers() if arguments.peers is None else arguments.peers
    RESULTS.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in arguments.sections or SECTIONS:
        file = RESULTS / f"{name}.json"
        if arguments.saved:
            results[name] = pd.read_json(file, precise_float=True)
        else:
            with threadpool_limits(1):
                results[name] = measure(name, arguments.workloads, peers)
            # Times from different runs do not compare, so a part of a section is never saved.
            if whole:
                results[name].to_json(file, orient="records", indent=1, double_precision=15)
        if len(results[name]):
            print(speed_page.table(name, results[name]), end="\n\n", flush=True)
    if whole:
        print(speed_page.targets(results))
        if not arguments.sections:
            speed_page.write(results, **_other_parts(arguments.saved))


def _other_parts(is_saved: bool) -> dict[str, str]:
    """Return the parts of the page that other benchmarks measure."""
    parts = {"booster": boosting_speed.report, "slow_paths": slow_paths.summary}
    for name, make in {} if is_saved else parts.items():
        with threadpool_limits(1):
            (RESULTS / f"{name}.md").write_text(make(), encoding="utf-8")
    return {name: (RESULTS / f"{name}.md").read_text(encoding="utf-8") for name in parts}


def _parse_arguments() -> argparse.Namespace:
    tables = list(dict.fromkeys(table for s in SECTIONS.values() for table in s.tables))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument(
        "-w", "--workloads", nargs="+", choices=tables, metavar="NAME", help="any of: %(choices)s"
    )
    parser.add_argument(
        "-p",
        "--peers",
        nargs="*",
        choices=PEERS,
        metavar="NAME",
        help="none or any of: %(choices)s",
    )
    parser.add_argument("--saved", action="store_true", help="use the last results; time nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    return arguments


if __name__ == "__main__":
    main()
