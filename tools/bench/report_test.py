"""What the report says of a win, a loss, a wrong answer and a missing peer."""

from tools.bench import report
from tools.bench.race import SURELOOP, Outcome, Result

PEERS = {"tuned": Outcome([3, 1]), "bad": Outcome(fault="wrong"), "plain": Outcome([8])}


def race(name, ours, peers=PEERS, missing=()):
    return report.as_json(name, Result("8", {SURELOOP: ours, **peers}, missing), 1)


def test_a_ratio_compares_least_times_with_the_fastest_peer():
    assert report.details(race("blur", Outcome([2, 5]), missing=("halide",))) == (
        "blur on 1 thread: 0.50× tuned; sureloop 2 s; tuned 1 s; bad FAILED (wrong); plain 8 s; "
        "halide missing"
    )


def test_every_loss_is_listed_with_the_worst_first():
    times = {"win": 0.5, "close": 1.01, "far": 4}
    assert report.losses([race(name, Outcome([t])) for name, t in times.items()]).splitlines() == [
        "On 1 thread, sureloop loses 2 of 3 races.",
        "  0.25× tuned: far",
        "  0.99× tuned: close",
    ]


def test_a_kernel_that_is_wrong_or_has_no_peer_has_no_ratio_and_is_named():
    races = [race("wrong", Outcome(fault="cell 0")), race("alone", Outcome([2e-7]), {})]
    assert [each["ratio"] for each in races] == [None, None]
    assert report.losses(races).endswith("It failed or had no peer in: wrong, alone")
