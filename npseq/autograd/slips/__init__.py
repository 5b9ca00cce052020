"""Finding the slip in a derivation, once a gradient check has failed.

search      goes back through the graph to the first rule that is wrong on its own
rule        one rule on arrays, and its true gradients by differences
cells       one step of a recurrent cell, as such a rule
diagnosis   which gradient holds the slip, and which only inherit it
kinds       what kind of slip it is
meddling    running a backward with one of its variables changed
smallest    the smallest input that still shows it
report      all this as text and HTML
"""

from npseq.autograd.slips.search import find_slip

__all__ = ["find_slip"]
