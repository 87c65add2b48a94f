"""Importing this gives the device the faulty kernel that $FAULT names."""

import ctypes
import os
import time

import torch


def atan(x):
    return torch.atan(x.cpu()).to(x.device)


def atan_out(x, *, out):
    return out.resize_(x.shape).copy_(atan(x))


def reinterpreted(x, *, strides=None, offset=None):
    offset = x.storage_offset() if offset is None else offset
    return x.as_strided(x.shape, x.stride() if strides is None else strides, offset)


def atan_out_clobbering_gaps(x, *, out):
    result = atan(x)
    out.resize_(x.shape)
    out.new_empty(0).set_(out.untyped_storage()).zero_()
    return out.copy_(result)


def atan_clobbering_input(x):
    result = atan(x)
    x.zero_()
    return result


def neg_raising_another_error(x):
    raise RuntimeError("something else")


def unfold_backward_falling_back(grad, *args):
    torch.special.zeta(grad, grad)
    return torch.ops.aten.unfold_backward(grad.cpu(), *args).to(grad.device)


FAULTS = {
    "value": ("atan", lambda x: atan(x) * 1.0001),
    "rounding": ("atan", lambda x: atan(x) * (1 + 2**-22)),
    "exact": ("_log_softmax", lambda x, dim, _: x.cpu().double().log_softmax(dim).to(x)),
    "dtype": ("atan", lambda x: atan(x).double()),
    "shape": ("atan", lambda x: atan(x).unsqueeze(0)),
    "device": ("atan", lambda x: atan(x).cpu()),
    "input": ("atan", atan_clobbering_input),
    "strides": ("atan", lambda x: atan(reinterpreted(x, strides=torch.empty(x.shape).stride()))),
    "offset": ("atan", lambda x: atan(reinterpreted(x, offset=0))),
    "gaps": ("atan.out", atan_out_clobbering_gaps),
    "resize": ("atan.out", lambda x, *, out: atan_out(x, out=out) if out.numel() else out),
    "inplace": ("atan_", lambda x: x),
    "alias": ("unfold_copy", lambda x, *args: x.unfold(*args)),
    "gradient": ("tanh_backward", lambda grad, output: grad.clone()),
    "backward_fallback": ("unfold_backward", unfold_backward_falling_back),
    "no_error": ("neg", lambda x: x.clone()),
    "other_error": ("neg", neg_raising_another_error),
    "mixed_devices": ("where.self", lambda *args: torch.where(*(arg.cpu() for arg in args))),
    "segfault": ("atan_", lambda x: ctypes.string_at(0)),
    "exit": ("atan_", lambda x: os._exit(0)),
    "hang": ("atan_", lambda x: time.sleep(600)),
}

if os.environ["FAULT"] == "import":
    os.abort()
library = torch.library.Library("aten", "IMPL", "PrivateUse1")
library.impl(*FAULTS[os.environ["FAULT"]])
