"""Put together the networks, the objective and the validation that a run's settings name."""

from functools import partial
from typing import Any

import torch
from torch import nn

from rlcap.data.batches import Dataset
from rlcap.models.embedding import Embedding
from rlcap.models.layers import PhotoNetwork
from rlcap.models.policy import Policy
from rlcap.models.product_value import ProductValue
from rlcap.rewards.base import Reward
from rlcap.rewards.weighted import weighted_reward
from rlcap.settings.runs import (
    ActorCriticRun,
    AlternatingRun,
    ClippedRun,
    CrossEntropyRun,
    PolicyRun,
    RankingRun,
    Run,
    ScstRun,
    ValueRun,
)
from rlcap.training.actor_critic import ActorCritic
from rlcap.training.clipped import Clipped
from rlcap.training.critic_fit import CriticFit
from rlcap.training.cross_entropy import cross_entropy
from rlcap.training.loop import Task
from rlcap.training.objective import Objective
from rlcap.training.ranking import ranking
from rlcap.training.self_critical import SelfCritical
from rlcap.training.validation import both, captioning, retrieval
from rlcap.training.value import ValuePretraining


def make_task(run: Run, networks: dict[str, Any], train: Dataset, val: Dataset) -> Task:
    """`networks` holds, by role, those that the run trains and those that it only consults."""

    trained = nn.ModuleDict({role: networks[role] for role in run.trains})
    for role in run.trains:
        networks[role].set_dropout(run.dropout, run.feature_dropout)
    if isinstance(run, RankingRun):
        return Task(trained, partial(ranking, networks["embedding"], run), retrieval(val))

    policy, length = networks["policy"], train.max_length

    def reward(dataset: Dataset) -> Reward:
        return weighted_reward(run.reward_terms, dataset, networks.get("embedding"))

    if isinstance(run, ValueRun):
        critic = networks["critic"].of(policy)
        pretraining = ValuePretraining(critic, policy, reward(train), run, length)
        fit = CriticFit(val, policy, reward(val), run.temperature)
        return Task(trained, pretraining, fit, per_reference=False)

    assert isinstance(run, PolicyRun)
    objective: Objective
    validation = captioning(run.validation, train, val)
    if isinstance(run, ActorCriticRun):
        critic = networks["critic"].of(policy)
        settings = run.curriculum_step, length, run.kl_weight
        objective = ActorCritic(policy, critic, reward(train), *settings)
        return Task(trained, objective, both(validation, CriticFit(val, policy, reward(val), 1.0)))

    if isinstance(run, ClippedRun):
        objective = Clipped(policy, reward(train), run, length)
        return Task(trained, objective, validation, per_reference=False)

    if isinstance(run, CrossEntropyRun):
        return Task(trained, partial(cross_entropy, policy, run), validation)

    assert isinstance(run, ScstRun)
    stages = SelfCritical(policy, reward(train), run, length)
    objective = stages.alternating if isinstance(run, AlternatingRun) else stages.together
    return Task(trained, objective, validation, per_reference=False)


@torch.no_grad()
def initialise(network: PhotoNetwork, train: Dataset, embedding: Embedding | None = None) -> None:
    """Spare a new network the epoch that it would spend on learning what is merely common."""
    if network.is_pretrained:
        return
    if isinstance(network, ProductValue) and embedding is not None:
        network.start_from(embedding)
    elif network.settings.feature_scale > 0:
        network.centre_on(map(train.features, train.in_order(100)))
    if isinstance(network, Policy):
        counts = torch.cat(train.tokens).flatten().bincount(minlength=network.vocabulary_size) + 1
        network.output.bias.copy_((counts / counts.sum()).log())
