"""The benchmark's ratios and their intervals."""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from ratio import ratio_of


class RatioTest(unittest.TestCase):
    def test_a_host_that_drifts_leaves_the_ratio_as_it_is(self):
        bare = [100 + 10 * turn for turn in range(30)]
        self.assertEqual(str(ratio_of([1.25 * time for time in bare], bare, 5)), "1.250 (1.250 to 1.250)")

    def test_more_turns_of_the_same_copies_give_no_narrower_interval(self):
        copies = [100, 101, 102, 103, 104, 105, 106]
        few, many = (ratio_of(copies * turns, [100] * len(copies) * turns, len(copies)) for turns in (1, 20))
        self.assertEqual(few, many)
        self.assertEqual(str(many), "1.030 (1.010 to 1.050)")


if __name__ == "__main__":
    unittest.main()
