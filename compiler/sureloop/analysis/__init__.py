"""What a kernel costs: operations, bytes, depth, reads and halos. No result rests on it."""
