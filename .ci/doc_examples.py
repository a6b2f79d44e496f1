"""Run the manual's `sh` and `python` blocks. Each page's run in order, in an empty folder beside the fixtures."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}

for page in [ROOT / "README.md", *sorted(ROOT.glob("crates/*/README.md")), *sorted(ROOT.glob("docs/*.md"))]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fixtures").symlink_to(ROOT / "fixtures")
        blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
        for language, code in blocks:
            run = subprocess.run(
                [*INTERPRETERS[language], code], cwd=folder, capture_output=True, text=True, check=False
            )
            if run.returncode != 0:
                sys.exit(f"{page.relative_to(ROOT)}: this example failed:\n{code}\n{run.stdout}{run.stderr}")
    print(f"{page.relative_to(ROOT)}: {len(blocks)} examples ran")
