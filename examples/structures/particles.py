"""Particles in a box, as an array of records. They fall, bounce and wear out."""

from typing import NamedTuple

import numpy as np

import sureloop as sl

PARTICLE = np.dtype([("at", "f8", 3), ("velocity", "f8", 3), ("mass", "f8"), ("bounces", "i8")])


class World(NamedTuple):
    gravity: float
    drag: float
    restitution: float
    side: float


def move(particle, world, dt):
    particle["velocity"][2] -= world.gravity * dt
    slowing = 1 - world.drag * dt / particle["mass"]
    for k in range(3):
        speed = particle["velocity"][k] * slowing
        place = particle["at"][k] + speed * dt
        if place < 0 or place > world.side:
            place, speed = min(max(place, 0.0), world.side), -speed * world.restitution
            particle["bounces"] += 1
        particle["at"][k], particle["velocity"][k] = place, speed


@sl.kernel
def particles(swarm, world, dt, steps):
    """It gives the numbers of those that have bounced over twice."""
    for _ in range(steps):
        for i in sl.parallel(len(swarm)):
            move(swarm[i], world, dt)
    return [i for i in range(len(swarm)) if swarm[i]["bounces"] > 2]
