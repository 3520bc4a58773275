"""Each estimator against the gradient of its exact objective, with 3 tokens and 3 steps.

Every trajectory is forced through the production code. Any baseline that ignores the action
leaves the expectation right, so each trajectory's own gradient is checked too.
"""

import itertools
import random
from collections import namedtuple

import torch

from rlcap.text.vocabulary import EOS, UNK
from rlcap.training import actor_critic, cross_entropy, self_critical
from support import plain, tiny
from support.tiny import assert_equal, gradient

STEPS = 3

Pair = namedtuple("Pair", "first second prob")


def reward_of(words):
    """Arbitrary, and different for every caption."""
    return random.Random(str(tuple(words))).uniform(-1, 2)


def reward(batch, tokens, photo):
    return torch.tensor([reward_of(tiny.unpadded(row)) for row in tokens], dtype=torch.float64)


def forced(actions):
    return tiny.padded([actions], STEPS)


def setting(architecture, seed):
    policy, photo = tiny.network(architecture, seed=seed), tiny.features(seed=seed)
    with torch.no_grad():
        policy.output.bias.zero_()[EOS] = -1  # so that greedy captions take several steps
    return policy, plain.PlainPolicy(policy, photo), tiny.batch(photo, [(4, UNK, EOS)])


def check(paths, objective, estimate, expected, parameters):
    """`estimate` and `expected` give a path's loss; `objective` is the exact expected loss."""
    assert_equal(sum(path.prob for path in paths), 1)
    estimates = [gradient(estimate(path), parameters) for path in paths]
    exact = gradient(objective, parameters)
    assert exact.abs().max() > 1e-4, "the objective's gradient is zero: nothing would be checked"
    assert_equal(sum(p.prob.item() * e for p, e in zip(paths, estimates, strict=True)), exact)
    for path, estimated in zip(paths, estimates, strict=True):
        assert_equal(estimated, gradient(expected(path), parameters))


def expected_loss(paths):
    return -sum(path.prob * reward_of(path.words) for path in paths)


def check_actor_critic(architecture="value", seed=0, actor="lstm"):
    policy, reference, batch = setting(actor, seed)
    critic = tiny.network(architecture, seed=seed)
    objective = actor_critic.ActorCritic(policy, critic.of(policy), reward, 2, STEPS)

    def estimate(path):
        last_level = tiny.progress(step=9, total_steps=10)
        return objective(batch, last_level, forced(path.words), forced(path.gates)).value

    def expected(path):
        before = [plain.value(critic, batch.features, path.words[:t], policy) for t in range(STEPS)]
        advantage = reward_of(path.words) - torch.stack(before).detach()[: len(path.words)]
        return -(advantage * reference.follow(path.words, path.gates)[:2].sum(dim=0)).sum()

    paths = reference.paths(STEPS)
    check(paths, expected_loss(paths), estimate, expected, list(policy.parameters()))


def check_s1(seed=0):
    policy, reference, batch = setting("cascaded", seed)
    run, words = (
        tiny.run("cross_entropy", gate_weight=1.0, entropy_weight=0.0),
        tiny.unpadded(batch.tokens[0]),
    )
    baseline = torch.tensor(-2.5, dtype=torch.float64)
    steps = {
        gates: reference.follow(words, gates, reference=STEPS).sum(dim=1)
        for gates in itertools.product((0, 1), repeat=STEPS)
    }

    def estimate(path):
        progress = tiny.progress(baseline=baseline)
        return cross_entropy.cross_entropy(policy, run, batch, progress, forced(path.gates)).value

    def expected(path):
        likelihood, gate_log_prob, _ = steps[path.gates]
        return -likelihood - (likelihood.item() - baseline) * gate_log_prob

    paths = [plain.Path(words, gates, sums[1].exp()) for gates, sums in steps.items()]
    objective = -sum(path.prob * steps[path.gates][0] for path in paths)
    check(paths, objective, estimate, expected, list(policy.parameters()))


def check_self_critical(stage, architecture="cascaded", seed=0, temperature=1.0):
    """`stage` is s2, or s3_gate or s3_words after the agent that samples."""
    policy, reference, batch = setting(architecture, seed)
    reference.temperature = temperature
    stages = self_critical.SelfCritical(policy, reward, tiny.run(temperature=temperature), STEPS)
    baseline = reward_of(reference.greedy(STEPS).words)
    first, second = policy.agent_parameters()

    def estimate(path):
        words, gates = forced(path.words), forced(path.gates)
        if stage == "s2":
            return stages.together(batch, tiny.progress(), words, gates).value
        if stage == "s3_gate":
            return stages.first_agent(batch, gates).value
        return stages.second_agent(batch, words).value

    def expected(path):
        return -(reward_of(path.words) - baseline) * path.prob.log()

    paths = reference.paths(STEPS, stage == "s3_gate", stage == "s3_words")
    parameters = {"s2": first + second, "s3_gate": first, "s3_words": second}[stage]
    check(paths, expected_loss(paths), estimate, expected, parameters)


def check_leave_one_out(architecture="updown", seed=0):
    """A trajectory is now a pair of samples, each the other's baseline."""
    policy, reference, batch = setting(architecture, seed)
    run = tiny.run(baseline="leave_one_out", samples=2)
    stages = self_critical.SelfCritical(policy, reward, run, STEPS - 1)
    singles = reference.paths(STEPS - 1)
    pairs = [Pair(a, b, a.prob * b.prob) for a, b in itertools.product(singles, repeat=2)]

    def estimate(pair):
        words = tiny.padded([pair.first.words, pair.second.words], STEPS)
        return stages.together(batch, tiny.progress(), words).value

    def expected(pair):
        lead = reward_of(pair.first.words) - reward_of(pair.second.words)
        return -lead * (pair.first.prob.log() - pair.second.prob.log()) / 2

    check(pairs, expected_loss(singles), estimate, expected, list(policy.parameters()))
