"""The formulas by which library functions are differentiated. See `adjoint/surrogates.py`.

A function needs one if its implementation has a special case, or a kink, where the function itself
is smooth. They are read only while `Builder.derivative_order` is above 0.
"""
