"""Two graphs: a PID loop around a plant, and an attitude filter at two rates."""

import math

import numpy as np

import sureloop as sl
from sureloop import In, InOut, Out, Port, f64

DT, LAG, GAINS = 0.01, 0.5, (2.0, 6.0, 0.05)


@sl.recurrence
def pid(
    goal: f64, seen: f64, gains: In[f64, 3], total: InOut[f64], last: InOut[f64], push: Out[f64]
):
    error = goal - seen
    last.new[()] = error
    total.new[()] = total.old[()] + error * DT
    push[()] = gains[0] * error + gains[1] * total.new[()] + gains[2] * (error - last.old[()]) / DT


@sl.kernel
def plant(push: f64, speed: f64) -> f64:
    return speed + (push - speed) * (DT / LAG)


cruise = sl.Graph()
loop = cruise.region("loop", hz=round(1 / DT))
before = loop.carried("speed", Port(f64))
push = loop.add(pid, goal=loop.input("goal", Port(f64)), seen=before, gains=np.array(GAINS))
speed = loop.add(plant, push=push, speed=before)
loop.close(before, speed)
loop.output("speed", speed)


@sl.kernel
def turn(dt: f64, q: In[f64, 4], gyro: In[f64, 3], nudge: In[f64, 3], turned: Out[f64, 4]):
    x, y, z = (gyro + nudge) * (dt / 2)
    turned[0] = q[0] - q[1] * x - q[2] * y - q[3] * z
    turned[1] = q[1] + q[0] * x + q[2] * z - q[3] * y
    turned[2] = q[2] + q[0] * y + q[3] * x - q[1] * z
    turned[3] = q[3] + q[0] * z + q[1] * y - q[2] * x


@sl.kernel
def level(gain: f64, q: In[f64, 4], accel: In[f64, 3], nudge: Out[f64, 3]):
    """A rate that turns the estimate's up towards the measured one."""
    w, x, y, z = q
    up = 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z
    length = math.sqrt(sum(part * part for part in accel))
    for k in range(3):
        across = accel[(k + 1) % 3] * up[(k + 2) % 3] - accel[(k + 2) % 3] * up[(k + 1) % 3]
        nudge[k] = gain * across / length if length > 0 else 0.0


attitude = sl.Graph()
fast, slow = attitude.region("fast", hz=400), attitude.region("slow", hz=50)
imu = fast.input("imu", {"gyro": Port(f64, 3), "accel": Port(f64, 3)})
q = fast.carried("q", Port(f64, 4, unit=True))
nudge = slow.add(level, gain=2.0, q=slow.hold(q), accel=slow.accumulate(imu["accel"]))
turned = fast.normalise(fast.add(turn, dt=1 / 400, q=q, gyro=imu["gyro"], nudge=fast.hold(nudge)))
fast.close(q, turned)
fast.output("attitude", turned)
