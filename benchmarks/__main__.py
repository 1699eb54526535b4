"""Run the benchmarks, or those that are named: `python -m benchmarks order_path load`."""

import asyncio
import os
import sys

from benchmarks import (
    big_halt,
    commands,
    console,
    idle,
    load,
    memory,
    old_wallet,
    order_path,
    phone,
    reactions,
    scale,
    scoreboard,
    stops,
)

BENCHMARKS = {
    **{
        each.__name__.partition(".")[2]: each.run
        for each in (
            order_path,
            reactions,
            phone,
            stops,
            load,
            big_halt,
            commands,
            scale,
            scoreboard,
            memory,
            old_wallet,
            idle,
        )
    },
    "console": lambda: asyncio.to_thread(console.main),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {min(unknown)}. There are: {', '.join(BENCHMARKS)}.")
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"{name} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})", flush=True)
        asyncio.run(BENCHMARKS[name]())
