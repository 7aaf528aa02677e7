"""`labelproof.study`: active learning against random picking, under noisy labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Unpack

import labelproof
from labelproof._util.errors import InputError
from labelproof._util.options import Option, TableOptions, option, public
from labelproof.api import hints, options

DEFAULT_SEEDS = 20
_CHOICES = Option("NAME=VALUE", type=list[str], flag="choice")
_Count = Annotated[int | None, Option(min=1)]


@public
def study(
    data: options.OptionalData = None,
    *,
    label: options.Label = None,
    id: options.Id = None,
    ignore: options.Ignore = None,
    text: options.Text = None,
    encoder: options.Encoder = None,
    paper: bool = False,
    data_dir: Annotated["hints.PathLike | None", Option("DIR")] = None,
    out: options.OutFolder = None,
    strategies: Annotated[str | Sequence[str] | None, Option("A,B")] = None,
    rates: Annotated[str | Sequence[float] | None, Option("A,B")] = None,
    budget: _Count = None,
    batch: _Count = None,
    initial: _Count = None,
    positive: Annotated[object, Option("CLASS")] = None,
    choices: Annotated[Mapping[str, Any] | None, _CHOICES] = None,
    seeds: Annotated[int | None, Option(min=2)] = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "auto",
    **table: Unpack[TableOptions],
) -> "labelproof.Study":
    """Simulate labelling, to see whether choosing rows beats random picking under label noise.

    `data` may also be a DataFrame or a pair (x, y). `choices` is a mapping from names to values.

    Args:
        paper: Run the published protocol, on its own data.
        data_dir: A folder with that protocol's two UCI files, if you have them.
        out: The folder to write to. A repeated call reuses every finished trial.
        strategies: By default margin, cautious, badge, kcenter, cautious+recheck and steady. random
            always runs. NAME+recheck and NAME+vote also buy second opinions, and bring NAME.
        rates: Noise rates up to 0.45, by default 0.1,0.2,0.3. Clean labels always run.
        budget: Labels in all. By default, the initial ones and 100 more, or 10 more a class.
        batch: Labels in a round. By default, there are 20 rounds.
        initial: Right labels at the start. By default 20, or 2 a class, and at most a quarter of
            the pool.
        positive: The one of two classes that average precision is about. By default the rarer. In
            the published protocol it is Breast Cancer's, by default malignant.
        choices: Change a choice that the protocol leaves open, as intercept=free.
        seeds: Paired repetitions. By default 20, or 100 for the published protocol.
        seed: The first of the seeds.

    Returns:
        A `Study`, with `findings`, `tables`, `curves` and `summary`.
    """
    from labelproof.api import study_setup as setup
    from labelproof.api.output import STUDY, guarded_folder
    from labelproof.experiments.report.study_text import findings
    from labelproof.experiments.runner import Runner
    from labelproof.experiments.study import design as designs
    from labelproof.experiments.study import paper as protocol
    from labelproof.experiments.study.result import study_data, study_paper
    from labelproof.io.dataset import Columns
    from labelproof.io.read import read_dataset
    from labelproof.io.tables.dialect import Dialect

    columns, dialect = Columns.of(label, id, ignore, text), Dialect(**table)
    fixed = {role: names or None for role, names in vars(columns).items()} | vars(dialect)
    fixed |= {"encoder": encoder, "strategies": strategies, "rates": rates}
    fixed |= {"budget": budget, "batch": batch, "initial": initial}
    given = ["DATA"] * (data is not None) + [option(k) for k, v in fixed.items() if v is not None]
    if paper and given:
        raise InputError(
            f"{option('paper', True)} fixes the data and the design, so it cannot take "
            f"{', '.join(given)}. Leave that out, or leave out {option('paper', True)}."
        )
    if not paper and (data is None or data_dir is not None):
        raise InputError(
            f"Give DATA and {option('label')} to study your own data, or {option('paper', True)} "
            f"(with {option('data_dir')}, if you have its files) for the published protocol."
        )
    chosen = designs.Choices.parse(choices or {})
    seeds = seeds or (protocol.SEEDS if paper else DEFAULT_SEEDS)
    with guarded_folder(out, STUDY, [data]) as output, TemporaryDirectory() as scratch:
        seed_list = designs.checked_seeds(seeds, seed)
        if data is None:
            design = protocol.paper_design(seed_list, chosen)
            subjects = setup.paper_subjects(data_dir, positive)
        else:
            plans, noise_rates = designs.checked_plans(strategies), designs.checked_rates(rates)
            rows = read_dataset(data, columns, labels="required", dialect=dialect)
            subject = setup.own_subject(rows, encoder, device, positive)
            budgets = designs.checked_budgets(subject.data, initial, batch, budget)
            design = designs.Design(plans, noise_rates, budgets, seed_list, chosen)
            subjects = {Path(rows.name).stem or rows.name: subject}
        # One worker is this process: there is then nothing to start, and no data to copy.
        store = (output.path or Path(scratch)) / "cells"
        with Runner(store, workers=0 if workers == 1 else workers, scheduler=scheduler) as runner:
            result = (study_paper if paper else study_data)(runner, subjects, design)
        result.summary.update(findings=findings(result.summary), notes=output.notes)
        if output.staging:
            setup.write_study(result, output.staging, design, subjects)
    return result
