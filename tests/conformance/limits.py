"""Where a kernel may refuse or raise although NumPy gives a result. The docs state each of these.

Any other refusal is a finding, so that refusing cannot pass for agreeing.
"""

import re

from tests.conformance.inputs import matches

_QUANTILES = "median nanmedian quantile percentile nanquantile nanpercentile"
# The entries, and a pattern of the message.
_LIMITS = [
    # NumPy warns or wraps here, and a kernel raises.
    ("", r"does not overflow|overflows ([iu]\d+|int)"),
    ("", r"divides? by zero|shift count"),
    ("", r"fits? in (int|[iu]\d+)"),
    ("", r"is exact as a float|is beyond 2\*\*53"),
    ("", r"would drop the imaginary part"),
    ("", r"would store \S+ into an array of"),
    ("", r"would show whether a reshape"),
    # These arguments are not supported.
    ("", r"is not supported on complex numbers|orders complex numbers"),
    ("", r"names one beyond its 0|the array has no axes"),
    ("concatenate", r"needs a tuple of arrays"),
    ("arange", r"needs a float dtype"),
    ("tri tril_indices triu_indices reshape repeat", r"negative length"),
    ("imag x.imag", r"imaginary part of a real array"),
    ("digitize histogram", r"do not decrease"),
    ("polyval", r"coefficient|stores into a number"),
    ("searchsorted digitize nan_to_num corrcoef geomspace", r"the numbers are real"),
    (f"{_QUANTILES} unique isin union1d intersect1d setdiff1d setxor1d", r"the numbers are real"),
    (f"{_QUANTILES} fft.*", r"'out'|the array is not empty|the floats have 32 or 64 bits"),
    ("frexp ldexp nextafter", r"the floats have 32 or 64 bits|'out'"),
    ("view", r"floats of one size|with another dtype|writes to an array that may be an input"),
    ("roots", r"needs floats of 32 or 64 bits"),
    ("trim_zeros", r"it is an array with one axis"),
    ("linalg.pinv", r"an empty matrix has floats"),
    ("linalg.matrix_power", r"a negative power is of floats"),
    ("scipy.linalg.*", r"have 32 bits or more|there is one (square )?matrix"),
    ("searchsorted interp", r"the table is sorted"),
    ("round around", r"the numbers are integers or floats"),
    ("x.*", r"of a number \(\S+\) is not supported"),
    ("", r"the power in .* is negative|is a complex number"),
    ("x @= y, x @ y", r"more axes on its right"),
    ("dot mean std", r"out must be an array of"),
    ("matmul dot outer *.outer", r"out has too many axes"),
    ("scipy.special.*", r"real numbers of 32 or 64 bits|are positive|the array is not empty"),
    ("reshape ravel flatten ndarray", r"where a kernel takes 'C'"),
]


def is_documented(entry, message):
    if entry.template and re.search(r"has a (tuple|list)|changes a list", message):
        return True  # an operator takes a list only beside an array
    return any(
        (not names or matches(names, entry.short)) and re.search(pattern, message)
        for names, pattern in _LIMITS
    )
