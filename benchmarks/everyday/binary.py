"""Dense two-class problems with a Gaussian kernel, beside Intel's SVC.

The peer has its default tolerance and a 2 GB cache. Our time includes the certificate.
"""

from functools import partial

import numpy as np
from sklearnex.svm import SVC

import svmqp
from benchmarks.everyday.classes import head
from benchmarks.everyday.measure import Row, apart, side_by_side
from benchmarks.svm_problems import load
from svmqp.kernels import Gaussian

# Each kind of work has its data, its target and its settings of C and gamma.
WORK = {
    "letter, nearly every sample free": ("odd letters", 1, [(32, 32), (4, 16), (100, 64)]),
    "letter, odd against even": ("odd letters", 0.5, [(1, 1), (100, 1), (4, 8)]),
    "letter, A-M against N-Z": ("letter.scale", 0.5, [(16, 4)]),
    "MNIST, odd against even": ("mnist.t", 0.5, [(1, 0.01), (10, 0.02), (100, 0.05)]),
}


def rows(larger):
    """Ten times these sets would take the peer many minutes, so ``larger`` adds a tenth of each.

    Memory is measured at the first setting.
    """
    for work, (name, target, settings) in WORK.items():
        X, y = samples(name)
        for C, gamma in settings[:1] if larger else settings:
            sides = partial(ours, C, gamma), partial(theirs, C, gamma)
            sides[0]((X[:6000], y[:6000]))  # loads the compiled code
            for n in (y.size // 10, y.size) if larger else (y.size,):
                times, memory = side_by_side(*(partial(s, (X[:n], y[:n])) for s in sides)), ()
                if (C, gamma) == settings[0]:
                    memory = apart(*sides, head(X, y, n), head(X, y, 600))[1]
                share = ("the whole, " if n == y.size else "a tenth, ") * larger
                setting = f"{share}{n:,} rows, C = {C:g}, gamma = {gamma:g}"
                goal = target if n == y.size else None
                yield Row(work, setting, "Intel's SVC", *times, goal, memory=memory)


def ours(C, gamma, data):
    return svmqp.KernelDual(*data, Gaussian(gamma), C).solve().certificate.ok


def theirs(C, gamma, data):
    return SVC(C=C, gamma=gamma, cache_size=2000).fit(*data)


def samples(name):
    X, y = load("letter.scale", odd=True) if name == "odd letters" else load(name)
    return np.ascontiguousarray(X.toarray()), y
