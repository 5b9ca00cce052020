"""A graph or an error shows the name that the user wrote."""

import re

import pytest
from support.parity import Side, assert_refused, cases

import npseq


@cases("""
x.view(-1) x.reshape(-1) x.flatten() col.squeeze() x.unsqueeze(0) x.transpose(0,1) x.t()
x.permute(1,0) x.repeat(2,1) x.split(1)[0] x.chunk(2)[0] x.unbind()[0] x.narrow(0,0,1)
x.min() x.max() x.min(0)[0] x.max(0)[0] x.sort()[0] x.topk(2)[0] x.minimum(y) x.maximum(y)
x.sum() x.std() x.var() x.norm() x.norm(inf) x.logsumexp(1) x.pow(3) x.round() x.remainder(2)
x.masked_fill(mask,0) x.masked_select(mask) x.gather(1,ids) x.index_select(1,labels) x.tril()
x.triu() x.repeat_interleave(2) x.float() x.to(torch.float32) x.T.contiguous() F.pad(x,(1,1))
x.div(2,rounding_mode='trunc')
""".split())  # noqa: SIM905  # fmt: skip
def test_the_last_node_has_the_name_that_was_called(case):
    assert Side(npseq, None).run(case).grad_fn.name() == re.findall(r"\.(\w+)\(", case)[0]


@pytest.mark.parametrize("case", ["x.view(5)", "x.view(-2)", "x.minimum(w)", "x.flatten(3)"])
def test_an_error_has_it_too(case):
    assert_refused(case, "^" + re.findall(r"\.(\w+)\(", case)[0] + ":")
