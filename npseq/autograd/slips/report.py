"""A verdict on each gradient, as text and as HTML."""

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from npseq.autograd.slips.kinds import RIGHT, SWAPPED, WRONG

OF = "the gradient of "


class Verdict(NamedTuple):
    """`finding` ends a sentence that `term` begins. A consequence is wrong through another term."""

    term: str
    finding: str = RIGHT
    example: str = ""
    is_consequence: bool = False

    @property
    def is_slip(self) -> bool:
        return self.finding != RIGHT and not self.is_consequence


def consequence(term: str, causes: list[str]) -> Verdict:
    verb = "is" if len(causes) == 1 else "are"
    return Verdict(term, f"is wrong as a consequence, because {listed(causes)} {verb}", "", True)


def listed(terms: list[str]) -> str:
    if len(terms) == 1:
        return terms[0]
    if all(term.startswith(OF) for term in terms):
        return "the gradients of " + listed([term.removeprefix(OF) for term in terms])
    return f"{', '.join(terms[:-1])} and {terms[-1]}"


@dataclass(repr=False)
class Report:
    """Prints as a table, in a notebook too. It is true if every gradient is right."""

    subject: str
    verdicts: list[Verdict]
    hint: str = ""

    def __bool__(self) -> bool:
        return all(verdict.finding == RIGHT for verdict in self.verdicts)

    @property
    def headline(self) -> str:
        slips = [verdict for verdict in self.verdicts if verdict.is_slip]
        if not slips:
            return f"{self.subject}: every gradient is right"
        finding = slips[0].finding
        if len(slips) == 2 and finding.startswith(SWAPPED):
            finding = "are swapped"
        elif len(slips) > 1:
            are_alike = finding != WRONG and all(slip.finding == finding for slip in slips)
            finding = f"are wrong: each {finding}" if are_alike else "are wrong"
        others = {verdict.finding for verdict in self.verdicts if not verdict.is_slip}
        rest = " (the others are right)" if others == {RIGHT} else ""
        return f"{self.subject}: {listed([slip.term for slip in slips])} {finding}{rest}"

    def _notes(self) -> list[str]:
        unknown = [verdict.term for verdict in self.verdicts if verdict.finding == WRONG]
        doubt = unknown and f"npseq cannot tell what kind of slip is in {listed(unknown)}."
        return [note for note in (doubt, self.hint) if note]

    def _rows(self) -> list[Verdict]:
        """The slips, then their consequences, then the rest."""
        return sorted(self.verdicts, key=lambda v: (v.finding == RIGHT, v.is_consequence))

    def __repr__(self) -> str:
        width = max(len(verdict.term) for verdict in self.verdicts)
        rows = [
            f"  {v.term:{width}}  {v.finding}{f' ({v.example})' if v.example else ''}"
            for v in self._rows()
        ]
        return "\n".join([self.headline, *self._notes(), "", *rows])

    def _repr_html_(self) -> str:
        def row(v: Verdict) -> str:
            # See-through colours, which suit a dark page too.
            mark, tint = ("✗", "#e5393533") if v.is_slip else ("✓", "transparent")
            mark, tint = ("↳", "#f9a82526") if v.is_consequence else (mark, tint)
            cells = "".join(
                f'<td style="text-align:left;padding:.3em .7em">{escape(text)}</td>'
                for text in (mark, v.term, v.finding, v.example)
            )
            return f'<tr style="background:{tint}">{cells}</tr>'

        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        rows = "".join(map(row, self._rows()))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.headline)}</b></p>'
            f'{notes}<table style="border-collapse:collapse">{rows}</table></div>'
        )
