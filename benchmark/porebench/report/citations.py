"""Whom a row's method and data are by, as far as the two papers state it."""

import pkgutil
from functools import cache

import porebench_methods

from .groups import Group
from .rows import Credit

PAPERS = (
    "The survey: Fingerprint Pore Detection: A Survey.",
    "DeepDomainPore: Unsupervised Domain Adaptation for Cross-sensor Pore Detection in High-resolution Fingerprint "
    "Images.",
)
_DATA = {
    "l3sf": "L3-SF, by Wyzykowski, Pamplona Segundo and Lemes, 2020, arXiv 2002.03809 (the survey's [40])",
    "polyu": "PolyU HRF, 2010 (the survey's [22], DeepDomainPore's [24]), with DBII's pores annotated by Teixeira and "
    "Leite (the survey's [43])",
    "iiti": "IITI-HRFP and its annotated part IITI-HRFP-GT, from DeepDomainPore (the survey's [39])",
}


def credit_of(group: Group) -> Credit:
    method, block = group.record.citation or None, group.block
    if block.synthetic:
        return Credit(method, "synthetic images from porebench's generator")
    return Credit(method, "; ".join(_DATA[name] for name in block.data.split("+") if name in _DATA) or None)


def is_built_in(group: Group) -> bool:
    return not group.record.imported() and group.record.method.replace("-", "_") in _built_in()


@cache
def _built_in() -> set[str]:
    return {module.name for module in pkgutil.iter_modules(porebench_methods.__path__)}
