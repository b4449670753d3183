"""Stencils on grids that are split across MPI ranks."""
