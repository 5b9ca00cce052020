"""Every public name through which a gradient flows."""

import npseq
from npseq import models, nn
from npseq.testing import registry

# A new public name must go either into the registry or here.
NO_DERIVATIVE = """
    arange as_tensor empty empty_like eye from_numpy full full_like linspace ones ones_like tensor
    zeros zeros_like new new_full new_ones new_tensor new_zeros one_hot
    rand rand_like randint randn randn_like randperm multinomial
    normal bernoulli random seed initial_seed set_printoptions get_num_threads set_num_threads
    manual_seed get_rng_state set_rng_state save load from_pretrained is_grad_enabled
    all any allclose equal eq ne ge gt le lt isnan nonzero argmax argmin argsort
    and or xor invert contains bool byte int long index len hash
    dim nelement numel size is_contiguous is_floating_point is_tensor item numpy tolist
    array array_wrap deepcopy getstate format repr reduce_ex init timeline_of
    cuda backward detach requires_grad retain_grad register_hook
    BoolTensor ByteTensor DoubleTensor FloatTensor IntTensor LongTensor
    bincount count_nonzero histogram unique isclose isfinite isinf logical_and logical_not
    logical_or element_size stride new_empty get_default_dtype set_default_dtype
    ParameterDict ParameterList Module ModuleDict ModuleList RNNBase RNNCellBase
""".split()  # noqa: SIM905
SPELLINGS = {"float": "to", "double": "to", "truediv": "div", "mod": "remainder"}


def public_names():
    for space in (npseq, npseq.Tensor, nn, nn.functional, nn.utils.rnn, models):
        for name, value in vars(space).items():
            is_private = name.startswith("_") and not (space is npseq.Tensor and name[:2] == "__")
            is_imported = (
                space is nn.utils.rnn and getattr(value, "__module__", 0) != space.__name__
            )
            is_other_class = isinstance(value, type) and not issubclass(value, nn.Module)
            if callable(value) and not (is_private or is_imported or is_other_class):
                yield space, name


def entry_of(name):
    """The name without what marks an operator, or a reflected or in-place form."""
    known, plain = {*registry.names(), *NO_DERIVATIVE, *SPELLINGS}, name.strip("_")
    forms = [name, plain, plain[1:] if name[:3] in ("__r", "__i") else name]
    found = next((form for form in forms if form in known), name)
    return SPELLINGS.get(found, found)


def differentiable():
    """(the module or class that has it, the name)"""
    return [(space, name) for space, name in public_names() if entry_of(name) not in NO_DERIVATIVE]
