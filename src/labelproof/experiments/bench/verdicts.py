"""From figures with intervals to a verdict.

A check is one figure per seed, compared with a limit. It is held if the figure's 95% interval
over seeds lies wholly on the claimed side of the limit, and not held if wholly on the other.
A claim is held if all of its checks are, and not held if any is not. But a run that could not
have shown the effect has not tested the claim, whatever its figures are.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from labelproof._util.stats.intervals import Estimate

HELD, NOT_HELD, UNDECIDED, NOT_TESTED = "held", "not held", "undecided", "not tested at this scale"


@dataclass(frozen=True)
class Claim:
    key: str
    title: str
    published: str
    rule: str


@dataclass(frozen=True)
class Check:
    """A figure, in points or as a correlation. With no `side`, it only informs the reader.

    `published` is the paper's value of the same statistic.
    """

    name: str
    estimate: Estimate
    unit: Literal["correlation", "change", "level"] = "correlation"
    side: Literal["above", "below"] | None = None
    limit: float = 0.0
    published: str | None = None

    @property
    def verdict(self) -> str:
        if self.estimate.interval is None:
            return NOT_TESTED
        low, high = self.estimate.interval
        if low <= self.limit <= high:
            return UNDECIDED
        return HELD if (low > self.limit) == (self.side == "above") else NOT_HELD


@dataclass(frozen=True)
class Finding:
    """One claim on one family of settings. `lack` says why the run could not have shown it."""

    claim: Claim
    scope: str
    checks: list[Check] = field(default_factory=list)
    lack: str | None = None

    @property
    def deciding(self) -> list[Check]:
        return [check for check in self.checks if check.side]

    @property
    def verdict(self) -> str:
        verdicts = {NOT_TESTED} if self.lack else {check.verdict for check in self.deciding}
        return next(one for one in (NOT_HELD, NOT_TESTED, UNDECIDED, HELD) if one in verdicts)

    @property
    def reason(self) -> str | None:
        if self.verdict == UNDECIDED:
            return "An interval includes its limit. More seeds would narrow it."
        if self.verdict != NOT_TESTED:
            return None
        return self.lack or next(filter(None, (one.estimate.reason for one in self.deciding)), None)

    def record(self) -> dict[str, Any]:
        checks = []
        for check in self.checks:
            checks.append({"name": check.name, **check.estimate.fields("value")})
            if check.side:
                verdict = NOT_TESTED if self.lack else check.verdict
                checks[-1] |= {check.side: check.limit, "verdict": verdict}
            checks[-1] |= {"published": check.published}
        about = {"claim": self.claim.title, "scope": self.scope, "verdict": self.verdict}
        return about | {"reason": self.reason, "checks": checks}
