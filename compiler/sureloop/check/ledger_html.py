"""A ledger as HTML, with each fact beside its line of source."""

from collections.abc import Mapping, Sequence
from html import escape

from sureloop.check.facts import Fact

# Colours are translucent, so that they suit a notebook's theme whether it is light or dark.
_STYLE = """<style>
.sureloop table { border-collapse: collapse; width: 100%; }
.sureloop th, .sureloop td { text-align: left; vertical-align: top; padding: 1px 8px; }
.sureloop .number { text-align: right; opacity: .6; width: 1%; }
.sureloop .source { font-family: monospace; white-space: pre-wrap; width: 62%; }
.sureloop summary { cursor: pointer; }
.sureloop ul { margin: 4px 0; padding-left: 18px; }
.sureloop .status { border-radius: 4px; padding: 0 5px; background: #e0a00055; }
.sureloop .proved { background: #20a05044; }
.sureloop .refuted, .sureloop .undecided { background: #e0303066; }
</style>"""

Lines = Mapping[tuple[str, int], str]  # by file and number


def ledger_html(every: Sequence[Fact], notes: Sequence[object], source: Lines) -> str:
    """Shows the lines of `source`, and any others that have facts."""
    lines, facts = dict(source), dict[tuple[str, int], list[Fact]]()
    for fact in every:
        place = fact.position.file, fact.line
        lines.setdefault(place, fact.position.source_line)
        facts.setdefault(place, []).append(fact)
    names = {fact.position.file: fact.file for fact in every}
    rows = []
    for file in dict.fromkeys(file for file, _ in lines):
        rows.append(f'<tr><th colspan="3">{escape(names.get(file, file))}</th></tr>')
        for place in sorted(place for place in lines if place[0] == file):
            text, beside = escape(lines[place].rstrip()), _facts(facts.get(place, []))
            rows.append(
                f'<tr><td class="number">{place[1]}</td>'
                f'<td class="source">{text}</td><td>{beside}</td></tr>'
            )
    after = "".join(f"<pre>{escape(str(note))}</pre>" for note in notes)
    return f'<div class="sureloop">{_STYLE}<table>{"".join(rows)}</table>{after}</div>'


def _facts(facts: list[Fact]) -> str:
    if not facts:
        return ""
    statuses = [fact.status for fact in facts]
    badges = " ".join(
        f'<span class="status {status}">{statuses.count(status)} {status}</span>'
        for status in dict.fromkeys(statuses)
    )
    items = "".join(
        f"<li>{fact.status} {fact.kind}, by {', '.join((fact.by, *fact.checked_by))}: "
        f"{escape(fact.statement)}</li>"
        for fact in facts
    )
    is_open = any(status not in ("proved", "tested") for status in statuses)
    return f"<details{' open' * is_open}><summary>{badges}</summary><ul>{items}</ul></details>"
