"""Run the fault simulator: `python -m tests.simulation --help`."""

import argparse
import gc
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from sqlalchemy.exc import IntegrityError

from tests.simulation.broken import Broken
from tests.simulation.guards import GUARDS, OF_EXITS, OF_THE_BOOKS, without
from tests.simulation.world import simulator

SEEDS_AT_A_TIME = 100
MOST_SEEDS_FOR_A_GUARD = 1000


def run_seeds(seeds):
    counts, failures = Counter(), []
    with simulator() as run:
        for seed in seeds:
            try:
                counts += run(seed).counts
            except Exception as error:
                failures.append(f"seed {seed}: {error!r}")
    return counts, failures


def hunt(guard):
    with without(guard):  # an edit that no longer fits must not pass for a crash
        pass
    with simulator() as run:
        step = 1 if guard in OF_EXITS else 2  # only the seeds that press on it
        for seed in range(guard in OF_THE_BOOKS, step * MOST_SEEDS_FOR_A_GUARD, step):
            try:
                with without(guard):
                    run(seed)
                continue
            except Broken as error:
                how = f"caught by seed {seed}: {str(error).partition(chr(10))[0][:110]}"
            except IntegrityError:
                how = f"stopped by a unique index in seed {seed}, before any promise broke"
            except Exception:
                continue  # the edit may only have crashed the server, which shows no promise to be checked
            run(seed)  # it must pass with the guard, or else it shows nothing
            return True, how
    return False, f"NOT CAUGHT in {MOST_SEEDS_FOR_A_GUARD} seeds"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--seeds", type=int, metavar="N", help="run seeds 0 to N - 1")
    what.add_argument("--replay", type=int, metavar="SEED", help="run one, and print what happened")
    what.add_argument(
        "--guards",
        nargs="?",
        const="",
        metavar="WORDS",
        help="remove each guard in turn, or those with these words; each must be caught",
    )
    parser.add_argument("--jobs", type=int, help="processes to use; by default, one a core")
    asked, started_s, failed = parser.parse_args(), time.monotonic(), 0
    if asked.replay is not None:
        with simulator() as run:
            return print("\n".join(run(asked.replay).trace))
    gc.freeze()
    gc.set_threshold(50_000)
    with ProcessPoolExecutor(asked.jobs) as pool:
        if asked.guards is not None:
            guards = [guard for guard in GUARDS if asked.guards in guard]
            for guard, (is_caught, how) in zip(guards, pool.map(hunt, guards), strict=True):
                print(f"{guard}: {how}", flush=True)
                failed += not is_caught
        else:
            seeds, totals = range(asked.seeds), Counter()
            parts = [seeds[at : at + SEEDS_AT_A_TIME] for at in seeds[::SEEDS_AT_A_TIME]]
            for counts, failures in pool.map(run_seeds, parts):
                totals, failed = totals + counts, failed + len(failures)
                print(*failures, sep="\n", end="\n" if failures else "", flush=True)
            print(*(f"{count:>10,}  {what}" for what, count in sorted(totals.items())), sep="\n")
    print(f"{failed} failed, in {time.monotonic() - started_s:.0f} s")
    return sys.exit(bool(failed))


if __name__ == "__main__":
    main()
