"""A module's state is never half changed, and what a subclass overrides is honoured or refused."""

import copy
import gc
import weakref

import pytest

import npseq
from npseq import nn
from npseq.errors import InputError
from npseq.nn import functional as F

MEMBERS = {
    "_modules": lambda: nn.Linear(1, 1),
    "_parameters": lambda: nn.Parameter(npseq.ones(1)),
    "_buffers": lambda: npseq.ones(1),
}
REGISTER = {
    "_modules": nn.Module.add_module,
    "_parameters": nn.Module.register_parameter,
    "_buffers": nn.Module.register_buffer,
}


@pytest.mark.parametrize("name", MEMBERS)
def test_a_write_to_a_table_is_a_write_to_the_attribute(name):
    model, make = nn.Module(), MEMBERS[name]
    table = getattr(model, name)
    for write in table.setdefault, table.__setitem__, lambda key, x: table.update({key: x}):
        write("a", new := make())
        assert model.a is new and table.copy() == {"a": new} and model.state_dict()
    for remove in table.pop, table.__delitem__, lambda key: table.clear():
        table["a"] = make()
        remove("a")
        assert not hasattr(model, "a") and not model.state_dict()
    with pytest.raises(AttributeError, match=name):
        setattr(model, name, {"a": make()})


def test_a_computed_tensor_can_stand_in_for_a_parameter():
    layer = nn.Linear(1, 1, bias=False)
    raw = layer.weight
    layer._parameters["weight"] = 3 * raw
    layer(npseq.ones(1)).backward()
    assert raw.grad.item() == 3


@pytest.mark.parametrize("first", [*MEMBERS, "attribute"])
@pytest.mark.parametrize("second", MEMBERS)
def test_registering_does_not_take_a_name_of_another_kind(first, second):
    model, old, new = nn.Module(), MEMBERS.get(first, int)(), MEMBERS[second]()
    REGISTER.get(first, setattr)(model, "a", old)
    if first == second:
        REGISTER[second](model, "a", new)
    else:
        with pytest.raises(KeyError, match="already in use"):
            REGISTER[second](model, "a", new)
    assert model.a is (new if first == second else old)


def test_a_shallow_copy_has_members_of_its_own():
    model = nn.Sequential(nn.ReLU())
    twin = copy.copy(model)
    twin[0] = nn.Tanh()
    assert model[0] is getattr(model, "0") and isinstance(model[0], nn.ReLU)


def test_a_module_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        model = nn.Sequential(nn.Linear(1, 1))
        model.register_forward_hook(print)
        layer = weakref.ref(model[0])
        del model
        assert layer() is None
    finally:
        gc.enable()


def test_containers_lose_no_layer():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Sigmoid()
    assert list(nn.Sequential(a, a, b)[1:].append(c)) == [a, b, c]
    layers = nn.ModuleList([a, b])
    with pytest.raises(TypeError):
        layers.insert(0, "c")
    assert list(layers.insert(-1, c)) == list(nn.Sequential(layers._modules)) == [a, c, b]
    named = nn.ModuleDict({"keys": a, "b": b})
    del named["keys"]
    with pytest.raises(KeyError):
        del named["training"]
    assert list(named.keys()) == ["b"] and named.training


class Counting(nn.Linear):
    count = 0

    def get_extra_state(self):
        return {"count": self.count}

    def set_extra_state(self, state):
        self.count = state["count"]


def test_extra_state_is_saved_and_loaded_with_the_rest(tmp_path):
    first, second = nn.Sequential(Counting(1, 1)), nn.Sequential(Counting(1, 1))
    first[0].count = 7
    npseq.save(first.state_dict(), tmp_path / "model")
    state = npseq.load(tmp_path / "model")
    assert list(state) == ["0.weight", "0.bias", "0._extra_state"]
    with pytest.raises(InputError, match="shape"):
        second.load_state_dict(state | {"0.bias": npseq.ones(2)})
    assert second.load_state_dict({}, strict=False).missing_keys == list(state)
    assert second[0].count == 0
    second.load_state_dict(state)
    assert second[0].count == 7


def test_loading_reaches_a_child_whose_state_dict_gives_copies():
    class Cloning(nn.Linear):
        def state_dict(self, **options):
            state = super().state_dict(**options)
            state.update({key: value.clone() for key, value in state.items()})
            return state

    model = nn.Sequential(Cloning(1, 1, bias=False))
    model.load_state_dict({"0.weight": npseq.full((1, 1), 5.0)})
    assert model[0].weight.item() == 5


def test_assigning_integers_to_a_parameter_changes_nothing():
    layer, state = nn.Linear(1, 1), {"weight": npseq.full((1, 1), 5.0), "bias": npseq.tensor([1])}
    with pytest.raises(InputError, match="cannot be trained"):
        layer.load_state_dict(state, assign=True)
    assert layer.weight.item() != 5


@pytest.mark.parametrize(
    ("method", "call"),
    [
        ("_save_to_state_dict", nn.Module.state_dict),
        ("_load_from_state_dict", lambda model: model.load_state_dict({})),
        ("_apply", nn.Module.double),
    ],
)
def test_an_override_of_pytorchs_internals_is_refused(method, call):
    model = nn.Sequential(type("Own", (nn.Module,), {method: print})())
    with pytest.raises(InputError, match=f"Own: .*{method}"):
        call(model)


@pytest.mark.parametrize(
    ("layer", "option", "value"),
    [
        (nn.Embedding(2, 2), "max_norm", 1.0),
        (nn.Embedding(2, 2), "sparse", True),
        (nn.Conv1d(2, 2, 1), "padding_mode", "reflect"),
        (nn.MaxPool1d(2), "ceil_mode", True),
    ],
)
def test_an_unsupported_option_cannot_be_switched_on_later(layer, option, value):
    with pytest.raises(InputError, match=option):
        setattr(layer, option, value)
    assert getattr(layer, option) != value


@pytest.mark.parametrize("softmax", [F.softmax, F.log_softmax, nn.Softmax(), nn.LogSoftmax()])
def test_softmax_without_dim_draws_a_warning_at_the_callers_line(softmax):
    with pytest.warns(UserWarning, match="axis 0 of 3") as caught:
        softmax(npseq.ones(2, 3, 4))
    assert [warning.filename for warning in caught] == [__file__]
