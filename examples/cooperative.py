"""Four kernels in cooperative regions, which say what each block and thread of a GPU does.

They also run on a CPU, and as plain Python. docs/guides/cooperative.md explains the names.
"""

import numpy as np

import sureloop as sl
from sureloop import In, Out, bf16, f32, u8, u32

n, m, k = sl.sizes("n m k")


@sl.kernel
def transpose(a: In[f32, n, m], out: Out[f32, m, n]):
    """Both arrays are walked along their rows. The padding puts a column in 32 banks."""
    for down, across in sl.blocks((n + 31) // 32, (m + 31) // 32):
        tile = sl.shared((32, 32), f32, pad=1)
        top, left = 32 * down, 32 * across
        for y, x in sl.threads(4, 32):
            for step in range(8):
                row = 4 * step + y
                if top + row < n and left + x < m:
                    tile[row, x] = a[top + row, left + x]
        sl.barrier()
        for y, x in sl.threads(4, 32):
            for step in range(8):
                row = 4 * step + y
                if left + row < m and top + x < n:
                    out[left + row, top + x] = tile[x, row]


@sl.kernel
def row_sums(x: In[f32, n, m], sums: Out[f32, n]):
    """A block to a row. The order of the sum is written out, so every target has the same bits."""
    for row in sl.blocks(n):
        own = sl.registers(256, f32)
        of_warp = sl.shared(8, f32)
        for t in sl.threads(256):
            own[t] = 0
            for step in range(m // 2048):
                for part in range(8):
                    own[t] += x[row, 2048 * step + 256 * part + t]
            for column in range(m // 2048 * 2048 + t, m, 256):
                own[t] += x[row, column]
        total = sl.warp_reduce(own, np.add)
        for t in sl.threads(256):
            if t % 32 == 0:
                of_warp[t // 32] = total[t]
        sl.barrier()
        sums[row] = sum(of_warp)


@sl.kernel
def histogram(data: In[u8, n], counts: Out[u32, 256]):
    """Each block counts in shared memory, and then adds its counts to the rest."""
    counts[:] = 0
    for block in sl.blocks((n + 32767) // 32768):
        bins = sl.shared(256, u32)
        for t in sl.threads(256):
            bins[t] = 0
        sl.barrier()
        for t in sl.threads(256):
            for at in range(32768 * block + t, min(32768 * block + 32768, n), 256):
                sl.atomic_add(bins, data[at], 1)
        sl.barrier()
        for t in sl.threads(256):
            sl.atomic_add(counts, t, bins[t])


TILE, DEPTH, STAGES = 128, 64, 3


@sl.kernel(numerics="fast")
def matmul(a: In[bf16, n, k], b: In[bf16, k, m], c: Out[bf16, n, m]):
    """Tensor cores work on one pair of slices while the next two pairs are on their way."""
    for down, across in sl.blocks((n + TILE - 1) // TILE, (m + TILE - 1) // TILE):
        a_slices = sl.shared((STAGES, TILE, DEPTH), bf16, swizzle=8)
        b_slices = sl.shared((STAGES, DEPTH, TILE), bf16, swizzle=8)
        total = sl.fragments((TILE, TILE), warps=(2, 4))
        top, left, steps = TILE * down, TILE * across, (k + DEPTH - 1) // DEPTH
        for step in range(1 - STAGES, steps):
            sl.wait_copies(STAGES - 2)
            sl.barrier()
            ahead = step + STAGES - 1
            if ahead < steps:
                sl.copy_async(a_slices[ahead % STAGES], a, (top, DEPTH * ahead))
                sl.copy_async(b_slices[ahead % STAGES], b, (DEPTH * ahead, left))
            sl.commit_copies()
            if step >= 0:
                sl.mma(total, a_slices[step % STAGES], b_slices[step % STAGES])
        for i, j in sl.threads(total):
            if top + i < n and left + j < m:
                c[top + i, left + j] = total[i, j]
