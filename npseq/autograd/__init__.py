"""Reverse-mode differentiation: record a graph going forward, and walk it backward."""

from npseq.autograd.anomaly import detect_anomaly, set_detect_anomaly
from npseq.autograd.entry import Variable, backward, grad
from npseq.autograd.function import Function
from npseq.autograd.grad_mode import enable_grad, inference_mode, no_grad
from npseq.autograd.gradcheck import GradcheckError, gradcheck, gradient_error
