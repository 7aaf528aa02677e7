"""The published claims, each tested on a grid's own cells by a fixed rule."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from labelproof._util.stats.intervals import Estimate
from labelproof.auditing.scoring import score_title
from labelproof.experiments.bench.gridfile import LOGIT_SCORES
from labelproof.experiments.bench.rankings import (
    FEWEST_LEARNERS,
    between_seeds,
    pooled,
    rankable,
    within_settings,
)
from labelproof.experiments.bench.results import CLEAN, FROZEN, MISTAKES, REAL, SYNTHETIC, Benchmark
from labelproof.experiments.bench.seeds import SETTING, by_seed, over_seeds, vmr_changes
from labelproof.experiments.bench.trials import IDENTITY
from labelproof.experiments.bench.verdicts import HELD, NOT_HELD, Check, Claim, Finding

FIXES_RANKING = 0.9
SAME_RANKING = 0.8
LEAST_COLLAPSE = 0.02
LEAST_CHANGE = 0.005
LEAST_CLEAN_AUROC = 0.85
LEAST_WRONG_SHARE = 0.15  # just under sym:0.2 on ten classes, the paper's lightest added noise
LEAST_PUBLISHED_GAIN = 0.024

ACCURACY = Claim(
    "accuracy",
    "Accuracy does not fix the OOD ranking",
    "On CIFAR-10N Worst, ProMix has accuracy 94.2 and far AUROC 85.9; UNICON 93.7 and 93.7. The "
    "paper reports a rank correlation of 0.71, which we take to be pooled over settings. Within "
    "a setting, its table gives 0.23.",
    "Across the learners of a setting, the rank correlation of accuracy with far AUROC is below "
    f"{FIXES_RANKING}. The far-AUROC ranking must also agree with itself between seeds more "
    "than with accuracy, since chance alone lowers a correlation.",
)
SCORES = Claim(
    "scores",
    "Rankings hold across the logit scores",
    "Stated for Energy, MSP, MaxLogit, margin and entropy.",
    "Across the learners of a setting, the rank correlation of far AUROC under Energy with that "
    f"under each other score is above {SAME_RANKING}. A lower one counts against the claim only "
    "if Energy's ranking agrees better with itself between seeds.",
)
COLLAPSE = Claim(
    "collapse",
    "Noise causes collapse",
    "DivideMix's mistakes-against-OOD AUROC falls from 71 on clean labels to 50.",
    "The AUROC of mistakes against far OOD is lower with noisy labels than with clean ones by "
    f"more than {100 * LEAST_COLLAPSE:g} points, on average over learners. The claim is about "
    "learners that resist noise, so ce is left out unless it is alone. So is a learner whose far "
    f"AUROC on clean labels is {100 * LEAST_CLEAN_AUROC:g} or less, which has little to lose.",
)
VMR = Claim(
    "vmr",
    "VMR raises far AUROC at no cost in accuracy",
    "Mainly for PSSCL. On CIFAR-10N Worst: accuracy 91.5 → 94.0, far AUROC 84.0 → 93.7.",
    f"Against its own host, VMR adds more than {100 * LEAST_CHANGE:g} points of far AUROC, and "
    f"costs less than {100 * LEAST_CHANGE:g} points of accuracy, on average over learners.",
)
CLAIMS = ACCURACY, SCORES, COLLAPSE, VMR
_PUBLISHED_GAINS = {SYNTHETIC: "+2.4 to +6.2", REAL: "+9.7 to +13.6"}


def judge_claims(benchmark: Benchmark) -> list[Finding]:
    """Each claim on each family, since features from pixels and embeddings may well disagree."""
    far = benchmark.scores[benchmark.scores.kind == "far"]
    findings = []
    for family, cells in benchmark.whole_seeds.groupby("family", sort=False):
        name, noisy = str(family), cells[cells.noise_kind != CLEAN].dropna(subset="far_auroc")
        if noisy.empty:
            lack = "It needs a far set, and a setting with noisy labels."
            findings += [Finding(claim, name, lack=lack) for claim in CLAIMS]
            continue
        hosts = noisy[noisy.vmr == 0]
        clean = cells[(cells.noise_kind == CLEAN) & (cells.vmr == 0)]
        found = [_accuracy(name, hosts), _scores(name, hosts, far), _collapse(name, hosts, clean)]
        unfit = _unlike_the_papers_models(noisy, clean)
        findings += [replace(one, lack=unfit or one.lack) for one in (*found, *_vmr(name, noisy))]
    return sorted(findings, key=lambda finding: CLAIMS.index(finding.claim))


def _unlike_the_papers_models(noisy: pd.DataFrame, clean: pd.DataFrame) -> str | None:
    """All four claims are about nets that learn their own features, and can detect OOD inputs."""
    if (noisy.features == FROZEN).any():
        return "The features are frozen, and the claim is about those learned from noisy labels."
    # The median, since one learner that cannot detect is a finding and not a fault of scale.
    means = (clean if len(clean) else noisy).groupby([*SETTING, "learner"]).far_auroc.mean()
    auroc = means.groupby(SETTING).median().max()
    if auroc > LEAST_CLEAN_AUROC:
        return None
    where = "on clean labels" if len(clean) else "at best, and there is no clean setting"
    return (
        f"The median learner's far AUROC is {100 * auroc:.1f} {where}. Up to "
        f"{100 * LEAST_CLEAN_AUROC:g}, models detect too little to show what noise or VMR does."
    )


def _accuracy(scope: str, hosts: pd.DataFrame) -> Finding:
    far = rankable(by_seed(hosts, "far_auroc"))
    if far.empty:
        return _too_few_learners(ACCURACY, scope)
    accuracy, ece = by_seed(hosts, "accuracy"), by_seed(hosts, "ece")
    name, agreement = "Rank correlation of {} with far AUROC", within_settings(far, accuracy)
    checks = [
        Check(name.format("accuracy"), agreement, "correlation", "below", FIXES_RANKING, "0.23"),
        Check(name.format("ECE"), within_settings(far, ece)),
    ]
    if far.groupby(SETTING).ngroups > 1:
        name += ", pooled over settings"
        checks.append(Check(name.format("accuracy"), pooled(far, accuracy), published="0.71"))
        checks.append(Check(name.format("ECE"), pooled(far, ece), published="about −0.8"))
    return _beyond_chance(Finding(ACCURACY, scope, checks), HELD, far)


def _scores(scope: str, hosts: pd.DataFrame, far_sets: pd.DataFrame) -> Finding:
    aurocs = far_sets.pivot_table(index=IDENTITY, columns="score", values="auroc")
    cells = hosts.join(aurocs.reindex(columns=LOGIT_SCORES), on=IDENTITY)
    energy = rankable(by_seed(cells, "energy"))
    if energy.empty:
        return _too_few_learners(SCORES, scope)
    checks = [
        Check(
            f"Rank correlation of Energy with {score_title(score)}",
            within_settings(energy, by_seed(cells, score)),
            side="above",
            limit=SAME_RANKING,
        )
        for score in LOGIT_SCORES[1:]
    ]
    return _beyond_chance(Finding(SCORES, scope, checks), NOT_HELD, energy)


def _beyond_chance(finding: Finding, if_low: str, far: pd.DataFrame) -> Finding:
    """`if_low` is the verdict that low correlations give, as they also do if learners are alike."""
    if (itself := between_seeds(far)) is None:
        return finding
    check = Check("Rank correlation of far AUROC between seeds", Estimate(itself))
    finding = replace(finding, checks=[*finding.checks, check])
    low = [one.estimate.value or 0 for one in finding.deciding if one.verdict == if_low]
    if low and itself <= min(low):
        lack = "The learners are too alike to rank: their order differs as much between seeds."
        return replace(finding, lack=lack)
    return finding


def _collapse(scope: str, hosts: pd.DataFrame, clean: pd.DataFrame) -> Finding:
    before = clean.groupby(["learner", "seed"])[MISTAKES].mean().rename("clean")
    cells = hosts.join(before, on=["learner", "seed"])
    cells = cells.assign(change=cells[MISTAKES] - cells.clean).dropna(subset="change")
    if by_seed(cells, "change").empty:
        lack = "It needs the same learners without VMR on clean labels and on noisy ones."
        return Finding(COLLAPSE, scope, lack=lack)
    plain, published = (cells[cells.learner == name] for name in ("ce", "dividemix"))
    robust = cells if len(plain) == len(cells) else cells.drop(plain.index)
    weak = robust.learner.map(clean.groupby("learner").far_auroc.mean()) <= LEAST_CLEAN_AUROC
    judged = robust if weak.all() else robust[~weak]
    name = "Change in mistakes-against-OOD AUROC"
    some_lack_clean = cells.learner.nunique() < hosts.learner.nunique()
    if some_lack_clean or len(judged) < len(robust):
        name += f", for {_learners(judged)}"
    checks = [Check(name, _mean(judged, "change"), "change", "below", -LEAST_COLLAPSE)]
    if len(judged) < len(robust):
        name = f"The same, with those too weak on clean labels ({_learners(robust[weak])})"
        checks.append(Check(name, _mean(robust, "change"), "change"))
    if len(published):
        change, level = _mean(published, "change"), _mean(published, "clean")
        checks.append(Check("The same, for dividemix alone", change, "change", published="−21"))
        checks.append(Check("Its AUROC on clean labels", level, "level", published="71"))
    if 0 < len(plain) < len(cells):
        checks.append(Check("The change for ce alone", _mean(plain, "change"), "change"))
    if some_lack_clean and len(plain) == len(cells):
        return Finding(COLLAPSE, scope, checks, "Only ce has run on clean labels too.")
    if weak.all():
        bar = f"a far AUROC of over {100 * LEAST_CLEAN_AUROC:g} on clean labels"
        return Finding(
            COLLAPSE, scope, checks, f"It needs a learner that resists noise, with {bar}."
        )
    light = f"It needs a setting with at least {LEAST_WRONG_SHARE:.0%} of its labels wrong."
    too_light = (judged.wrong_share < LEAST_WRONG_SHARE).all()
    return Finding(COLLAPSE, scope, checks, light if too_light else None)


def _vmr(scope: str, noisy: pd.DataFrame) -> Iterator[Finding]:
    changes = vmr_changes(noisy, ["far_auroc", "accuracy"])
    if changes.empty:
        yield Finding(VMR, scope, lack="It needs the same cells with VMR and with a weight of 0.")
    for weight, cells in changes.groupby("vmr"):
        gain, cost = _mean(cells, "far_auroc"), _mean(cells, "accuracy")
        checks = [
            Check("Change in far AUROC", gain, "change", "above", LEAST_CHANGE),
            Check("Change in accuracy", cost, "change", "above", -LEAST_CHANGE),
            *_parts_of_vmr(cells),
        ]
        finding = Finding(VMR, f"{scope}, weight {weight:g}", checks)
        host = cells.far_auroc_host.mean()
        if host > 1 - LEAST_PUBLISHED_GAIN and checks[0].verdict != HELD:
            lack = f"The hosts' far AUROC is {100 * host:.1f}: no room for a published gain."
            finding = replace(finding, lack=lack)
        yield finding


def _parts_of_vmr(cells: pd.DataFrame) -> Iterator[Check]:
    name = "Change in far AUROC, {} alone"
    for kind in _PUBLISHED_GAINS:
        if 0 < len(part := cells[cells.noise_kind == kind]) < len(cells):
            yield Check(name.format(f"{kind} noise"), _mean(part, "far_auroc"), "change")
    host = cells[cells.learner == "psscl"]
    if len(host) < len(cells) and host.noise_kind.nunique() > 1:
        yield Check(name.format("psscl"), _mean(host, "far_auroc"), "change")
    for kind, gains in _PUBLISHED_GAINS.items():
        if len(part := host[host.noise_kind == kind]):
            about = name.format(f"psscl under {kind} noise")
            yield Check(about, _mean(part, "far_auroc"), "change", published=gains)


def _mean(cells: pd.DataFrame, figure: str) -> Estimate:
    return over_seeds(by_seed(cells, figure).mean())


def _learners(cells: pd.DataFrame) -> str:
    return ", ".join(cells.learner.unique())


def _too_few_learners(claim: Claim, scope: str) -> Finding:
    lack = f"It needs at least {FEWEST_LEARNERS} learners without VMR, each run with every seed."
    return Finding(claim, scope, lack=lack)
