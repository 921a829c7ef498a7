import pytest

from folkmoot.local import cores


@pytest.mark.parametrize(("limit", "expected"), [("250000 100000", 3), ("max 100000", 8)])
def test_a_containers_quota_bounds_the_cores(tmp_path, monkeypatch, limit, expected):
    (quota := tmp_path / "cpu.max").write_text(limit)
    monkeypatch.setattr(cores, "_CPU_QUOTA", quota)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 8)
    assert cores.usable_cores() == expected
