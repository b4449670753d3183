"""The strategies that suit a CPU's caches and registers. `automatic.py` tries them."""
