"""Fetch vtest.avi, a street with pedestrians, from Debian's opencv-doc package."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

video = Path(sys.argv[1]) / "vtest.avi"
if not video.exists():
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", "opencv-doc"], cwd=scratch, check=True)
        subprocess.run(["dpkg-deb", "--extract", next(Path(scratch).glob("*.deb")), scratch], check=True)
        shutil.copy(next(Path(scratch).rglob(video.name)), video)
