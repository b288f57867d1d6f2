"""The judge on made-up logs. Publication `n` is at time `10 * n`."""

import unittest

from judge import Content, Judge, Publication, Write


def verdict(history: list[str], *writes: Write, rests: tuple[float, ...] = ()) -> list[str]:
    """A publication is written as `x=a1 y=b2`: the app `a` has the object `x` with the value 1, and so on."""
    publications = [
        Publication(10 * number, {it[0]: Content(it[2], it[3:]) for it in text.split()})
        for number, text in enumerate(history)
    ]
    return [it.rule for it in Judge(publications, rests).hear(writes).violations]


def apply(time: float, what: str) -> Write:
    return Write(time, "apply", what[0], what[2], what[3:])


def delete(time: float, key: str) -> Write:
    return Write(time, "delete", key)


def hook(time: float, what: str, run: str) -> Write:
    return Write(time, "hook", what[0], what[2], what[3:], run)


class Applies(unittest.TestCase):
    def test_lagging_skipping_and_healing_are_fine(self) -> None:
        writes = apply(25, "x=a1"), apply(26, "x=a1"), apply(27, "x=a3")
        self.assertEqual(verdict(["x=a1", "x=a2", "x=a3"], *writes), [])

    def test_going_back_is_not(self) -> None:
        self.assertEqual(verdict(["x=a1", "x=a2"], apply(11, "x=a2"), apply(12, "x=a1")), ["older"])

    def test_the_order_is_that_of_arrival(self) -> None:
        self.assertEqual(verdict(["x=a1", "x=a2"], apply(12, "x=a2"), apply(11, "x=a1")), [])

    def test_a_revert_allows_going_back_once_it_is_published(self) -> None:
        history = ["x=a1", "x=a2", "x=a1"]
        self.assertEqual(verdict(history, apply(11, "x=a2"), apply(21, "x=a1")), [])
        self.assertEqual(verdict(history, apply(11, "x=a2"), apply(19, "x=a1")), ["older"])

    def test_what_was_reverted_may_not_come_back(self) -> None:
        writes = apply(11, "x=a2"), apply(21, "x=a1"), apply(22, "x=a2")
        self.assertEqual(verdict(["x=a1", "x=a2", "x=a1"], *writes), ["older"])

    def test_what_was_skipped_may_not_come_after_a_rest(self) -> None:
        history, writes = ["x=a1", "x=a2", "x=a1"], (apply(1, "x=a1"), apply(22, "x=a2"))
        self.assertEqual(verdict(history, *writes, rests=(23,)), [])
        self.assertEqual(verdict(history, *writes, rests=(21,)), ["older"])

    def test_an_app_moves_as_a_whole_and_apps_do_not(self) -> None:
        self.assertEqual(verdict(["x=a1 y=a1", "x=a2 y=a2"], apply(11, "x=a2"), apply(12, "y=a1")), ["older"])
        self.assertEqual(verdict(["x=a1 y=b1", "x=a2 y=b2"], apply(11, "x=a2"), apply(12, "y=b1")), [])

    def test_a_moved_object_may_not_be_taken_back(self) -> None:
        self.assertEqual(verdict(["x=a1", "x=b1"], apply(11, "x=b1"), apply(12, "x=a1")), ["older"])

    def test_a_pruned_object_may_not_be_healed(self) -> None:
        self.assertEqual(verdict(["x=a1", ""], apply(1, "x=a1"), delete(11, "x"), apply(12, "x=a1")), ["older"])

    def test_a_value_has_to_come_from_git(self) -> None:
        self.assertEqual(verdict(["x=a1"], apply(1, "x=a91")), ["invented"])


class Deletions(unittest.TestCase):
    def test_only_after_git_has_dropped_it(self) -> None:
        self.assertEqual(verdict(["x=a1", ""], apply(1, "x=a1"), delete(11, "x")), [])
        self.assertEqual(verdict(["x=a1", ""], apply(1, "x=a1"), delete(9, "x")), ["deleted"])

    def test_absence_before_it_was_added_is_no_excuse(self) -> None:
        self.assertEqual(verdict(["", "x=a1"], apply(11, "x=a1"), delete(12, "x")), ["deleted"])

    def test_a_move_is_no_drop(self) -> None:
        self.assertEqual(verdict(["x=a1", "x=b1"], apply(1, "x=a1"), delete(11, "x")), ["deleted"])

    def test_a_drop_counts_until_the_app_has_read_its_revert(self) -> None:
        history = ["x=a1 y=a1", "y=a1", "x=a1 y=a2"]
        self.assertEqual(verdict(history, apply(1, "x=a1"), delete(22, "x")), [])
        self.assertEqual(verdict(history, apply(1, "x=a1"), apply(21, "y=a2"), delete(22, "x")), ["deleted"])

    def test_what_no_app_applied_stays(self) -> None:
        self.assertEqual(verdict(["x=a1"], delete(1, "z")), ["deleted"])


class Hooks(unittest.TestCase):
    def test_once_for_each_change(self) -> None:
        writes = hook(1, "h=a1", "r1"), hook(11, "h=a2", "r2"), hook(21, "h=a1", "r3")
        self.assertEqual(verdict(["h=a1", "h=a2", "h=a1"], *writes), [])

    def test_never_twice_in_one_run(self) -> None:
        writes = hook(1, "h=a1", "r1"), hook(21, "h=a1", "r1")
        self.assertEqual(verdict(["h=a1", "h=a2", "h=a1"], *writes), ["twice"])

    def test_a_commit_to_another_app_is_no_reason(self) -> None:
        self.assertEqual(verdict(["h=a1", "h=a1 x=b1"], hook(1, "h=a1", "r1"), hook(11, "h=a1", "r2")), ["twice"])

    def test_a_change_and_its_revert_allow_one_more(self) -> None:
        history, writes = ["h=a1", "h=a2", "h=a1"], [hook(1, "h=a1", "r1"), hook(21, "h=a1", "r2")]
        self.assertEqual(verdict(history, *writes), [])
        self.assertEqual(verdict(history, *writes, hook(22, "h=a1", "r3")), ["twice"])
