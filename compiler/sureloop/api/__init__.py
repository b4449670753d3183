"""What users call: kernels, schedules, gradients, graphs and ranks."""
