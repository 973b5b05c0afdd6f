"""A component's options are its constructor's arguments, checked against their annotations."""

import inspect
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from math import inf
from numbers import Integral
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

from riskframe.core.errors import LimitError, OptionError, RiskframeError, suggest

T = TypeVar("T")

#: Writes an option's name and value (None for the name alone), or gives None if it has no way to.
Spelling = Callable[[str, Any], str | None]

_spellings: ContextVar[tuple[Spelling, ...]] = ContextVar("spellings", default=())


def spell(option: str, value: Any = None) -> str:
    """An option as the user would type it, for a message.

    Parameters
    ----------
    option
        Its name in Python.
    value
        The value to recommend, if any.

    Returns
    -------
    str
        ``refit=True`` for a caller in Python, and ``--refit`` for one on the command line.
    """
    for spelling in reversed(_spellings.get()):
        if text := spelling(option, value):
            return text
    return option if value is None else f"{option}={value!r}"


@contextmanager
def spelled_by(spelling: Spelling) -> Iterator[None]:
    """Within the block, `spell` tries ``spelling`` before any other."""
    token = _spellings.set((*_spellings.get(), spelling))
    try:
        yield
    finally:
        _spellings.reset(token)


def refuse_unknown(options: Iterable[str], known: Collection[str], label: str) -> None:
    """Refuse the first option that is not ``known``, and suggest the nearest that is.

    ``label`` is what takes the options, such as "market 'factor'".
    """
    for name in options:
        if name not in known:
            hint = suggest(str(name), known)
            raise OptionError(f"The {label} has no option {name!r}. {hint}", option=name)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value of the option ``name`` that is none of the choices, and suggest one."""
    if value not in choices:
        hint = suggest(str(value), map(str, choices))
        raise OptionError(f"{spell(name)} cannot be {value!r}. {hint}", option=name)


def check_count(name: str, value: Any, least: int = 1, most: int | None = None) -> None:
    """Refuse a value of the option ``name`` that is not a whole number from ``least`` to ``most``.

    Raises
    ------
    OptionError
        If it is no whole number, or is too small.
    LimitError
        If it is above ``most``.
    """
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        problem = f"must be a whole number from {least} up, not {value!r}"
        raise OptionError(f"{spell(name)} {problem}.", option=name)
    if most is not None and int(value) > most:
        raise LimitError(f"{spell(name)} is {value:,}, and the limit is {most:,}.", option=name)


def check_range(name: str, value: Any, low: float, high: float = inf, hint: str = "") -> None:
    """Refuse a number, or any of several, that is not finite or is out of range. None passes."""
    if value is None:
        return
    import numpy as np  # here, since the command line imports this module before it needs NumPy

    values = np.atleast_1d(np.asarray(value, float))
    if len(bad := values[~(np.isfinite(values) & (low <= values) & (values <= high))]):
        allowed = f"at least {low:g}" if high == inf else f"from {low:g} to {high:g}"
        raise OptionError(f"{name} must be {allowed}, not {bad[0]:g}. {hint}".strip(), option=name)


def parameters(cls: Callable) -> dict[str, inspect.Parameter]:
    """The arguments of a class or a function, by name, with their annotations and defaults."""
    try:
        signature = inspect.signature(cls, eval_str=True)
    except NameError:  # annotations that are imported for type checkers only go unchecked
        signature = inspect.signature(cls)
    return {
        name: parameter
        for name, parameter in signature.parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def construct(cls: type[T], options: Mapping[str, Any], label: str) -> T:
    """Build a component from its options, each checked against its annotation.

    Parameters
    ----------
    cls
        The component's class.
    options
        Its arguments by name. Values are converted where that loses nothing, as 7.0 to 7.
    label
        What to call it in an error, such as "market 'factor'".

    Raises
    ------
    OptionError
        If an option is unknown, missing or bad. The error's ``option`` says which.
    """
    known = parameters(cls)
    refuse_unknown(options, known, label)
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name not in options:
            raise OptionError(f"The {label} needs the option {name!r}.", option=name)
    checked = {name: _checked(value, known[name], label) for name, value in options.items()}
    try:
        return cls(**checked)
    except RiskframeError:
        raise
    except (TypeError, ValueError, SystemExit) as error:
        raise OptionError(f"The {label} refused its options: {error}") from error


def _checked(value: Any, parameter: inspect.Parameter, label: str) -> Any:
    annotation = parameter.annotation
    allowed = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    if isinstance(annotation, str) or any(
        k in (parameter.empty, Any, type(value)) for k in allowed
    ):
        return value
    # These need no conversion either, and pydantic is slow to import.
    is_default = type(value) is type(parameter.default) and isinstance(value, str | int | None)
    if (is_default and value == parameter.default) or (isinstance(value, Path) and Path in allowed):
        return value
    if any(_is_within(value, kind) for kind in (annotation, *get_args(annotation))):
        return value
    from pydantic import ValidationError

    try:
        return _adapter(annotation).validate_python((value,))[0]
    except ValidationError as error:
        reasons = "; or ".join(dict.fromkeys(problem["msg"] for problem in error.errors()))
        raise OptionError(
            f"The option {parameter.name!r} of the {label} cannot be {value!r:.80}. {reasons}.",
            option=parameter.name,
        ) from None


def _is_within(value: Any, annotation: Any) -> bool:
    """Whether a number has exactly an annotation's type, and lies inside its only `Interval`."""
    if get_origin(annotation) is not Annotated or len(parts := get_args(annotation)) != 2:
        return False
    kind, bounds = parts
    tests = {"gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}
    is_interval = type(value) is kind and type(bounds).__name__ == "Interval"
    return is_interval and all(
        getattr(bounds, name) is None or test(value, getattr(bounds, name))
        for name, test in tests.items()
    )


@cache
def _adapter(annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    # Inside a tuple, the configuration also applies where the annotation is itself a dataclass.
    return TypeAdapter(tuple[annotation], config=ConfigDict(arbitrary_types_allowed=True))
