"""Run the named benchmarks and print a Markdown table for each."""

import importlib
import sys

for name in sys.argv[1:]:
    for row in importlib.import_module(f"benchmarks.{name}").measure():
        print("|", " | ".join(map(str, row)), "|", flush=True)
