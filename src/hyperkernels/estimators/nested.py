"""scikit-learn's `option__name` for options that are immutable: families, kernels, machines."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from hyperkernels.papers.hyperkernel.families.explicit import FiniteHyperkernel
from hyperkernels.runtime.errors import InputError


class NestedOptions(BaseEstimator):
    """Reaches into the options that are dataclasses, and replaces them by changed copies."""

    _MEANT_BY_NONE: ClassVar[dict[str, Any]] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the estimator's options.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the options' own options, such as `hyperkernel__lambda_h`.

        Returns
        -------
        params : dict
            The options by name.
        """
        params = super().get_params(deep=deep)
        return _flattened(params) if deep else params

    def set_params(self, **params: Any) -> Self:
        """Set options. No object that was passed in is changed.

        Parameters
        ----------
        **params : dict
            New values, by the names of `get_params`.

        Returns
        -------
        self : object
            The estimator.
        """
        options = self.get_params(deep=False)
        own, nested = _split(params)
        for name, changes in nested.items():
            given = own.get(name, options.get(name))
            part = self._MEANT_BY_NONE.get(name) if given is None else given
            if name not in options or hasattr(part, "set_params"):
                own |= {f"{name}__{key}": value for key, value in changes.items()}
            else:
                own[name] = _changed(name, part, changes)
        return super().set_params(**own)


def _options(part: Any) -> dict[str, Any]:
    if not is_dataclass(part) or isinstance(part, type):
        return {}
    return {field.name: getattr(part, field.name) for field in fields(part) if field.init}


def _flattened(options: dict[str, Any]) -> dict[str, Any]:
    return options | {
        f"{name}__{key}": value
        for name, part in options.items()
        for key, value in _flattened(_options(part)).items()
    }


def _split(params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The plain names; and the others, grouped by their first part."""
    own: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in params.items():
        name, separator, rest = key.partition("__")
        if separator:
            nested.setdefault(name, {})[rest] = value
        else:
            own[name] = value
    return own, nested


def _changed(path: str, part: Any, changes: dict[str, Any]) -> Any:
    """A copy of `part`, made at once, since its constructor checks options against each other."""
    options = _options(part)
    own, nested = _split(changes)
    for name in (*own, *nested):
        if name not in options:
            cure = f"Valid parameters are: {sorted(options)!r}."
            if not options:
                cure = f"It has no parameters; set {path} to an object that has."
            raise InputError(f"Invalid parameter {name!r} for {path}={part!r}. {cure}")
    for name, inner in nested.items():
        own[name] = _changed(f"{path}__{name}", own.get(name, options[name]), inner)
    if all(value is options[name] for name, value in own.items()):
        return part
    if isinstance(part, FiniteHyperkernel) and part.has_default_coefficients:
        own.setdefault("coefficients", None)  # so that they follow the number of kernels
    return replace(part, **own)
