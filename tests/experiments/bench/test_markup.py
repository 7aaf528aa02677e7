import numpy as np

from labelproof.experiments.report.bench.markup import points


def test_a_figure_prints_alike_whichever_kind_of_float_holds_it():
    accuracies = np.arange(10_001) / 10_000
    assert [points(one) for one in accuracies] == [points(one) for one in accuracies.tolist()]
