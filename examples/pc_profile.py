"""Draw the principal component kernel beside the closest Gaussian, to pc-profile.png."""

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import curve_fit

from hyperkernels.design import Gaussian, PrincipalComponentKernel

t = np.linspace(-2, 2, 801)
cosine = PrincipalComponentKernel().profile(t)


def bell(t, width):
    return Gaussian(width)(t[:, None], [[0.0]])[:, 0]


(closest,), _ = curve_fit(bell, t, cosine, p0=0.5)  # least squares, at equal height
axes = Figure(figsize=(6, 3), layout="constrained").subplots()
axes.plot(t, cosine, label="cos(πt/2)")
axes.plot(t, bell(t, closest), "--", label=f"Gaussian, width {closest:.2f}")
axes.set_xlabel("t")
axes.legend(frameon=False, loc="upper right", fontsize="small")
axes.figure.savefig("pc-profile.png", dpi=100)
