"""Whether an answer is right, and how accurate it is."""

import numpy as np

# Final values, relative. At rtol 1e-6 ngspice and SciPy are off by up to 8e-4 on the lines.
FINAL_TOLERANCE, OUR_FINAL_TOLERANCE, REFERENCE_FINAL_TOLERANCE = 2e-3, 1e-4, 1e-6
LARGEST_ERROR = 2e-2


def error(values, reference):
    """The largest over all output points, as a share of that output's range."""
    if values.shape != reference.shape or not np.isfinite(values).all():
        return np.inf
    return float((abs(values - reference).max(axis=1) / np.ptp(reference, axis=1)).max())


def fault(values, final, reference=None, tolerance=FINAL_TOLERANCE):
    """What is wrong with an answer, or None."""
    if final is not None and not np.allclose(values[:, -1], final, rtol=tolerance, atol=0):
        return f"ends at {values[:, -1].tolist()}, not at {final}"
    if reference is not None and (found := error(values, reference)) > LARGEST_ERROR:
        return f"differs from the reference by {found:.1e} of its range"
    return None
