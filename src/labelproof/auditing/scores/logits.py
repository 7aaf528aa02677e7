"""Scores from logits or probabilities alone."""

import numpy as np

from labelproof.auditing.outputs import Outputs
from labelproof.auditing.score import Score, scores
from labelproof.auditing.scores import softmax

ODIN_TEMPERATURE = 1000.0


@scores.register("energy")
class Energy(Score):
    """Minus the log-sum-exp of the logits (Liu et al., 2020)."""

    title = "Energy"
    needs = ("raw logits",)

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return -softmax.log_sum_exp(outputs.logits)


@scores.register("msp")
class MaxSoftmax(Score):
    """The top probability c (Hendrycks and Gimpel, 2017), as ln((1 - c) / c)."""

    title = "MSP"

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return softmax.uncertainty(outputs)


@scores.register("maxlogit")
class MaxLogit(Score):
    """Minus the top logit (Hendrycks et al., 2022)."""

    title = "MaxLogit"
    needs = ("raw logits",)

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return -outputs.logits.max(axis=1).astype(np.float64)


@scores.register("margin")
class Margin(Score):
    """The second largest logit minus the largest."""

    title = "Margin"

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return softmax.map_logits(lambda z: np.sort(z)[:, -2] - z.max(axis=1), outputs.logits)


@scores.register("entropy")
class Entropy(Score):
    """The entropy of the class probabilities, in nats."""

    title = "Entropy"

    def __call__(self, outputs: Outputs) -> np.ndarray:
        def entropy(z: np.ndarray) -> np.ndarray:
            log_p = softmax.log_probabilities(z)
            return -(np.exp(log_p) * log_p).sum(axis=1)

        return softmax.map_logits(entropy, outputs.logits)


@scores.register("gen")
class GeneralisedEntropy(Score):
    """The sum of (p(1 - p))^0.1 over the 100 largest probabilities (Liu et al., 2023)."""

    title = "GEN"

    def __call__(self, outputs: Outputs) -> np.ndarray:
        def entropy(z: np.ndarray) -> np.ndarray:
            log_p = np.sort(softmax.log_probabilities(z))[:, -100:]
            return ((np.exp(log_p) * -np.expm1(log_p)) ** 0.1).sum(axis=1)

        return softmax.map_logits(entropy, outputs.logits)


@scores.register("temperature_msp")
class TemperatureScaledSoftmax(Score):
    """MSP at ODIN's temperature: all of ODIN that saved logits allow."""

    title = "Temperature-scaled MSP"

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return softmax.log_odds_against(outputs.logits, ODIN_TEMPERATURE)
