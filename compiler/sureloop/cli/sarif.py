"""A ledger as SARIF 2.1.0: each refusal is an error, and each run-time guard a note."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from sureloop.check.facts import Fact
from sureloop.check.ledger import Ledger


def sarif_of(ledger: Ledger) -> dict[str, Any]:
    shown = (f for f in ledger.facts if f.kind != "call" and (f.fails or f.status == "guarded"))
    results = list({repr(result): result for result in map(_result, shown)}.values())
    rules = [{"id": rule} for rule in dict.fromkeys(result["ruleId"] for result in results)]
    tool = {"driver": {"name": "sureloop", "rules": rules}}
    run = {"tool": tool, "columnKind": "unicodeCodePoints", "results": results}
    return {"version": "2.1.0", "runs": [run]}


def _result(fact: Fact) -> dict[str, Any]:
    at, file = fact.position, Path(fact.file)
    region = {
        "startLine": at.line,
        "startColumn": at.column + 1,
        "endColumn": at.column + at.width + 1,
    }
    uri = file.as_uri() if file.is_absolute() else quote(fact.file)
    refusal = fact.diagnostic()
    lines = (
        [refusal.message, *refusal.details]
        if fact.fails
        else [f"checked at run time: {fact.statement}"]
    )
    return {
        "ruleId": refusal.code if fact.fails else f"guarded-{fact.kind}",
        "level": "error" if fact.fails else "note",
        "message": {"text": "\n".join(lines)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }
