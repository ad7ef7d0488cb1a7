"""Pictures of one model: its scores by group, its hidden layer, and its penalty nearby."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch

from fairtune.auditing.withholding import withhold
from fairtune.comparison.state import ComparisonState, PictureTask, key_of
from fairtune.data.dataset import Rows
from fairtune.inference.by_group import densities_of
from fairtune.jobs import TrialResult
from fairtune.models.networks.network import NetworkScorer
from fairtune.models.objective import validation_penalty
from fairtune.models.problem import Problem
from fairtune.models.protocol import PenaltyConfig
from fairtune.results.comparison import Embedding, Landscape, Picture
from fairtune.training import search_space

_MOST_ROWS, _LEAST_ROWS = 600, 10
_BINS = (10, 40)
#: A landscape that varies less than this shows only rounding errors.
_ROUNDING = 1e-6
#: Each direction is followed this far, as a share of the weights' own size.
_STEPS = np.linspace(-1, 1, 15).round(3)


def draw(state: ComparisonState, task: PictureTask) -> TrialResult:
    """Return the pictures of the first split's model that ``task`` names, as ``details``."""
    if task.strength is None:
        return TrialResult(0.0, task.to_json())
    design, dataset, method = state.design, state.dataset(0), state.design.named(task.method)
    key = key_of(method, task.strength, 0)
    trial = next(trial for trial in state.before("pictures") if trial.proposal == key)
    model, spec, problem = trial.model.load(state.storage), method.spec(state.spec), dataset.problem
    tsne, landscape = None, None
    if isinstance(model.scorer, NetworkScorer):
        proposal = method.proposal(state.spec, len(problem.train)).at(key.strength)
        if design.tsne:
            tsne = _embedding(model.scorer, problem.validation)
        if design.landscape and key.strength:
            penalty = search_space.penalty_config(spec, proposal, seed=0)
            landscape = _landscape(model.scorer, problem, penalty)
    holdout = model.outcomes(dataset.holdout)
    bins = min(max(math.isqrt(len(dataset.holdout)) // 2, _BINS[0]), _BINS[1])
    (withheld,) = withhold(holdout)
    picture = Picture(
        **dict(key),
        epochs=trial.measured.epochs or None,
        threshold=model.shown_threshold,
        densities=densities_of(withheld.shown(holdout), bins),
        groups=withheld.group_rows(holdout, spec.limit.confidence),
        tsne=tsne,
        landscape=landscape,
    )
    return TrialResult(trial.measured.utility, key.to_json(), picture.to_json())


def _sample(rows: Rows) -> Rows:
    return rows.take(np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]))


def _embedding(scorer: NetworkScorer, validation: Rows) -> Embedding | None:
    """Return t-SNE of some rows' hidden layer, with their labels and first attribute's groups."""
    from sklearn.manifold import TSNE

    rows = _sample(validation)
    hidden = scorer.hidden(rows.features)
    if len(rows) < _LEAST_ROWS or not np.ptp(hidden, axis=0).any():
        return None
    start = "pca" if hidden.shape[1] > 1 else "random"
    layout = TSNE(perplexity=min(30, len(rows) // 4), init=start, max_iter=500, random_state=0)
    x, y = layout.fit_transform(hidden).astype(np.float64).round(2).T
    attribute = rows.sensitive[0]
    return Embedding(
        x=x.tolist(),
        y=y.tolist(),
        labels=rows.labels.tolist(),
        attribute=attribute.name,
        groups=list(attribute.groups),
        codes=attribute.codes.tolist(),
    )


@torch.no_grad()
def _landscape(scorer: NetworkScorer, problem: Problem, penalty: PenaltyConfig) -> Landscape | None:
    """Return the penalty on a plane through the weights.

    The two directions are random, with each unit's part scaled to that unit's weights (Li et al.
    2018). ``None`` if it is flat, as for an adversary, which has no value until it is trained.
    """
    problem = replace(problem, validation=_sample(problem.validation))
    network, generator = copy.deepcopy(scorer.network), torch.Generator().manual_seed(0)
    weights = [tensor for tensor in network.body.parameters() if tensor.ndim > 1]
    planes = [(w.clone(), _direction(w, generator), _direction(w, generator)) for w in weights]

    def penalty_at(x: float, y: float) -> float:
        for weight, (centre, across, up) in zip(weights, planes, strict=True):
            weight.copy_(centre + x * across + y * up)
        return validation_penalty(problem, penalty, NetworkScorer(network))

    steps = _STEPS.tolist()
    values = [[penalty_at(x, y) for x in steps] for y in steps]
    spread = float(np.ptp(values))
    return Landscape(steps=steps, values=values) if _ROUNDING < spread < math.inf else None


def _direction(weight: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    noise = torch.randn(weight.flatten(1).shape, generator=generator).to(weight)
    sizes = weight.flatten(1).norm(dim=1, keepdim=True) / noise.norm(dim=1, keepdim=True)
    direction: torch.Tensor = (noise * sizes).reshape(weight.shape)
    return direction
