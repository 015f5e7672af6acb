"""Counts what each reference refused, and where the references differ."""

from __future__ import annotations

from collections import Counter, defaultdict

from cases.pack import Case, encode_steps
from cases.reference import REFERENCES


def subject_of(case: Case) -> str:
    """The operator and its types or, if there are several, the family."""
    return case.signatures[0] if len(case.signatures) == 1 else case.name.split("/")[0]


class Report:
    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._findings: dict[tuple[str, str], list[str]] = defaultdict(list)  # the cases' names
        self._dropped: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._outcomes = {name: Counter[str]() for name in REFERENCES}

    def drop(self, name: str, cause: str) -> None:
        """Notes a model that no reference ran."""
        self._dropped[name.split("/")[0], cause].append(name)

    def add(self, case: Case) -> None:
        subject = subject_of(case)
        self._totals[subject] += 1
        answers = {name: encode_steps(steps) for name, steps in case.answers.items()}
        for name in REFERENCES:
            finding = ""
            if name in case.absent:
                outcome = "excluded" if case.absent[name].startswith("Rule: ") else "refused"
                finding = f"{outcome}: {case.absent[name]}"
            elif answers[name] == answers.get("tflite", answers[name]):
                outcome = "answered"
            elif case.tolerance:
                outcome = "answered with other last bits of an inexact operator"
            else:
                outcome = finding = "answered differently"
            self._outcomes[name][outcome] += 1
            if finding:
                self._findings[subject, f"{name} {finding}"].append(case.name)

    def print(self, *, details: bool) -> None:
        if details:
            for (subject, finding), names in sorted(self._findings.items()):
                print(f"{subject}: {len(names)}/{self._totals[subject]} {finding} [{names[0]}]")
        for (_, cause), names in sorted(self._dropped.items()):
            print(f"DROPPED {len(names)}, which no reference ran: {cause} [{names[0]}]")
        for name, outcomes in self._outcomes.items():
            print(
                f"{name}:", ", ".join(f"{n} {outcome}" for outcome, n in sorted(outcomes.items()))
            )
        print(f"{self._totals.total()} cases, {sum(map(len, self._dropped.values()))} dropped")
