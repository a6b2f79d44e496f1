"""Print each table's ratios against missForest, and their summary, from a race's results.json."""

import json
import math
import statistics
import sys
from pathlib import Path
from typing import Any

results = json.loads(Path(sys.argv[1]).read_text())
tables: dict[str, dict[str, Any]] = {}
for run in results["records"]:
    name = Path(run["cell"]["data.table.path"]).stem
    tables.setdefault(name, {})[run["method"]] = run["metrics"] | {"seconds": run["seconds"]}


def ratios(metric: str) -> list[float]:
    """Ours over missForest's, for each table."""
    return [table["rankfold"][metric] / table["missForest"][metric] for table in tables.values()]


speeds = [1 / ratio for ratio in ratios("seconds")]
for name, error, speed in zip(tables, ratios("error"), speeds, strict=True):
    print(f"{name:10} error {error:.3f}  speed {speed:.0f}x")
for metric in ("error", "rounded_error"):
    mean = math.exp(statistics.mean(map(math.log, ratios(metric))))
    print(f"{metric}: geometric mean {mean:.3f}, worst {max(ratios(metric)):.3f}")
for method in ("rankfold", "missForest"):
    wrong = [table[method]["wrong"] for table in tables.values() if "wrong" in table[method]]
    print(f"wrong categories, {method}: {statistics.mean(wrong):.3f} over {len(wrong)} tables")
print(f"speed: median {statistics.median(speeds):.0f}x, least {min(speeds):.0f}x")
