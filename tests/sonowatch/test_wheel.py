import os
import sys
from pathlib import Path

from support.programs import records, run


def test_the_wheel_replays_and_analyses_from_anywhere_without_torch(clip, tmp_path):
    checkout, site = Path(__file__).parents[2], tmp_path / "site"
    built = run(
        [sys.executable, "-P", "-m", "hatchling"], "build", "-t", "wheel", "-d", tmp_path, cwd=checkout
    )
    assert built.returncode == 0, built.stderr
    (wheel,) = tmp_path.glob("*.whl")
    run(
        [sys.executable, "-m", "pip", "install"],
        "--no-deps",
        "--no-index",
        "--target",
        site,
        wheel,
        check=True,
    )
    (site / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    result = run(
        [sys.executable, site / "bin/stream-replay"],
        *(clip, "--headless", "--fast", "--out", "a.jsonl"),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
    )
    assert result.returncode == 0, result.stderr
    assert records(tmp_path / "a.jsonl", "window")
    (tmp_path / "engine.py").write_text("raise SystemExit('a file of the user ran')")
    command = [sys.executable, site / "bin/sonowatch", "analyze", clip, "--out", "out", "--heatmaps"]
    result = run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert result.returncode == 0, result.stderr
    assert list(tmp_path.glob("out/*.heatmaps/*.png")) and (site / "sonowatch/py.typed").exists()
    (metadata,) = site.glob("sonowatch-*/METADATA")
    assert "License-Expression: Apache-2.0 AND CC-BY-NC-SA-4.0" in metadata.read_text()
