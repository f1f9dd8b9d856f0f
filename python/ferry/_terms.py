"""Formulas as trees, and their text as a job's steps."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

# A step ends at about this many characters. A job has at most 1,000 steps, so a long one gets longer lines.
_WIDTH = 90
_WIDE = 600
_MANY_TERMS = 600


@dataclass(eq=False, slots=True)
class Term:
    formula: str  # With `{0}` and so on for the operands.
    operands: tuple[Term, ...] = ()
    dims: frozenset[str] = frozenset()


@lru_cache(maxsize=4096)
def _is_operator(formula: str) -> bool:
    return re.fullmatch(r"[\w.]+(\(.*\))?", formula) is None


def _in_order(roots: list[Term]) -> Iterator[Term]:
    """Each term once, after its operands."""
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            yield term
        elif term not in seen:
            seen.add(term)
            stack.append((term, True))
            stack.extend((operand, False) for operand in reversed(term.operands))


def steps_for(
    outputs: Mapping[str, Term], new_name: Callable[[str], str], converted: Container[str]
) -> list[dict[str, str]]:
    """A term gets a step of its own if it is used twice, or is long. No step reads a `converted` output."""
    terms = list(_in_order(list(outputs.values())))
    uses = Counter(operand for term in terms for operand in term.operands)
    uses.update(outputs.values())
    width = _WIDTH if len(terms) < _MANY_TERMS else _WIDE
    steps: list[str] = []
    texts: dict[Term, str] = {}
    named: set[Term] = set()
    results = {term: name for name, term in outputs.items() if name not in converted}
    for term in terms:
        needs_brackets = _is_operator(term.formula)
        text = term.formula.format(
            *(
                f"({texts[x]})" if needs_brackets and x not in named and _is_operator(x.formula) else texts[x]
                for x in term.operands
            )
        )
        if term.operands and (uses[term] > 1 or (len(text) > width and term not in results)):
            name = results[term] if term in results else new_name("t")
            steps.append(f"{name} = {text}")
            text = name
            named.add(term)
        texts[term] = text
    steps.extend(f"{name} = {texts[term]}" for name, term in outputs.items() if texts[term] != name)
    return [{"compute": step} for step in steps]
