import numpy as np
import pytest

from trueup import InputError, load
from trueup.arrays.adopt import as_array, is_plain
from trueup.arrays.files import file
from trueup.arrays.nested import leaves


@pytest.fixture(params=["read", "mapped"])
def either_size(request, monkeypatch):
    """Runs a test again with small files taking the routes of large ones."""
    if request.param == "mapped":
        monkeypatch.setattr(file, "SMALL_FILE", 0)
        monkeypatch.setattr(file, "IN_MEMORY", 0)


@pytest.fixture
def seen():
    """Each leaf as its dtype, shape and values, in a form that `==` compares."""

    def describe(leaf):
        if is_plain(leaf):
            return leaf
        array = as_array(leaf)
        return array.dtype.name, array.shape, str(np.asarray(array).tolist())

    return lambda content: {name: describe(leaf) for name, leaf in leaves(content).items()}


@pytest.fixture
def refusal(seen):
    """The message with which a path is refused, which must be one line that names it."""

    def message(path, **options):
        with pytest.raises(InputError) as caught:
            seen(load(path, **options))
        assert str(path) in str(caught.value)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message
