"""Real verbs over Soft-RoCE, in a guest. One boot serves all, and what is slow there is prepared here."""

import numpy as np
from guest import run_in_guest
from harness import penstock
from rdma_in_guest import YSB_ADS, YSB_CAMPAIGNS, YSB_QUERY


def test_the_daemon_and_its_producers_over_soft_roce(tmp_path):
    random = np.random.default_rng(1)
    ads = random.integers(0, 1000, (150_000, 7))
    ads[:, 0] = np.arange(len(ads)) // 2
    ads[:, 5] %= 3
    ads.tofile(tmp_path / "ads")
    for share in range(3):
        ads[share::3].tofile(tmp_path / f"ads{share}")
    for share in range(2):
        ads[share::2].tofile(tmp_path / f"half{share}")
    (tmp_path / "campaigns.csv").write_text("".join(f"{ad},{ad % 100}\n" for ad in range(1000)))
    script = f"""{YSB_ADS} WITH ('connector' = 'filesystem', 'path' = 'ads', 'format' = 'packed');
                 {YSB_CAMPAIGNS}; {YSB_QUERY}"""
    expected = penstock("run", "--format", "json", "-e", script, cwd=tmp_path)
    assert len(expected.stdout.splitlines()) == 800, expected.stderr
    (tmp_path / "expected.json").write_text(expected.stdout)

    run_in_guest(tmp_path, "rdma_in_guest.py")
