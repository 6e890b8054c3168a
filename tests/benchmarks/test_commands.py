"""The benchmarks run and count what they should. No test judges a time."""

import json

from support.programs import SONOWATCH, run


def figures(tmp_path, *arguments):
    result = run(SONOWATCH, "bench", *arguments, "--json", tmp_path / "figures.json")
    assert result.returncode == 0, result.stderr
    return json.loads((tmp_path / "figures.json").read_text())


def test_bench_reports_every_stage(tmp_path):
    measured = figures(tmp_path, "--seconds", 2, "--size", "320x240")
    for stage in ("decode", "transport", "preprocess", "inference", "paint", "capture to finding"):
        assert 0 < measured[f"{stage} ms"]["p50"] <= measured[f"{stage} ms"]["max"]


def test_no_stale_finding_is_shown_after_a_fault(tmp_path):
    measured = figures(tmp_path, "faults", "--count", 3)
    assert (measured["faults recovered"], measured["stale findings shown"]) == (3, 0)
