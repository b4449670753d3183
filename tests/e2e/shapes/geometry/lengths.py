from pathlib import Path

WEIGHTS = tuple(map(float, Path(__file__).with_name("weights.txt").read_text().split()))


def squared(x):
    return x * x
