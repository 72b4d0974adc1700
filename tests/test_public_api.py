"""`help()` answers by itself: every public name documents all that it takes and gives."""

import inspect
import re

import pytest

import sortal

MODULES = [sortal.datasets, sortal.metrics, sortal.plot]
PUBLIC = {name: getattr(sortal, name) for name in sortal.__all__} | {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
}
CALLABLES = {
    name: value
    for name, value in PUBLIC.items()
    if callable(value) and value.__module__ != "sortal.exceptions"
}
METHODS = {
    f"{name}.{attribute}": method
    for name, value in CALLABLES.items()
    if inspect.isclass(value)
    for attribute, method in inspect.getmembers(value, inspect.isfunction)
    if attribute[0] != "_" and method.__module__.startswith("sortal.")
}


@pytest.mark.parametrize("name", CALLABLES | METHODS)
def test_each_parameter_has_a_type_and_each_result_a_description(name):
    value = (CALLABLES | METHODS)[name]
    text, signature = inspect.getdoc(value) or "", inspect.signature(value)
    entries = dict(re.findall(r"(?m)^\**([\w, ]+?) : (.+)", text.split("Returns\n")[0]))
    typed = {one: kind for names, kind in entries.items() for one in names.split(", ")}
    is_record = "Parameters\n" not in text and "Attributes\n" in text  # which users do not make
    for parameter in [] if is_record else signature.parameters.values():
        if parameter.name != "self" and parameter.kind != parameter.VAR_KEYWORD:
            assert parameter.name in typed
            assert parameter.default is parameter.empty or "default" in typed[parameter.name]
    if not inspect.isclass(value) and signature.return_annotation is not None:
        assert "Returns\n" in text


@pytest.mark.parametrize("name", CALLABLES)
def test_each_class_and_function_has_an_example(name):
    assert "Examples\n" in inspect.getdoc(CALLABLES[name])


def test_every_error_and_warning_is_exported():
    defined = inspect.getmembers(sortal.exceptions, inspect.isclass)
    assert all(getattr(sortal, name) is kind and kind.__doc__ for name, kind in defined)
