"""Saving and loading estimators."""

import copy
import os
from typing import Any

from sklearn.utils.validation import check_is_fitted

from hyperkernels.runtime.errors import InputError
from hyperkernels.storage.archive import write_archive
from hyperkernels.storage.codec import encode, read_object


class SaveMixin:
    """Gives a `storable` estimator its `save`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to `path`, atomically. `hyperkernels.load` reads it back.

        Parameters
        ----------
        path : str or path-like
            The model file. One that exists is replaced.
        """
        check_is_fitted(self)
        model = copy.copy(self)
        # scikit-learn hangs its own objects on an estimator to route metadata.
        vars(model).pop("_metadata_request", None)
        arrays: dict[str, Any] = {}
        write_archive(path, encode(model, arrays), arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator that `save` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator : object
        The fitted estimator, of the class that was saved.

    Raises
    ------
    InputError
        If the file is damaged, or holds no estimator.

    Examples
    --------
    >>> import numpy as np
    >>> from hyperkernels import HyperkernelRegressor, load
    >>> X = np.linspace(0, 6, 40)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> model = HyperkernelRegressor().fit(X, y)
    >>> model.save("model.npz")
    >>> np.allclose(load("model.npz").predict(X), model.predict(X))
    True
    """
    model = read_object(path)
    if not isinstance(model, SaveMixin):
        raise InputError(f"{path} holds no estimator; name a file that `fit` or `save` wrote")
    return model
