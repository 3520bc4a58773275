"""Each estimator against the gradient of its exact objective, with 3 tokens and 3 steps.

Every trajectory is forced through the production code. Any baseline that ignores the action
leaves the expectation right, so each trajectory's own gradient is checked too.
"""

import copy
import itertools
import random
from collections import namedtuple

import torch

from rlcap.text.vocabulary import EOS, UNK
from rlcap.training import actor_critic, clipped, cross_entropy, self_critical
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


def looks(path):
    return path.gates.count(plain.VISUAL)


def expected_loss(paths, cost=0.0):
    return -sum(path.prob * (reward_of(path.words) - cost * looks(path)) for path in paths)


def drifted(policy, photo):
    """Move the policy away from where it was. Returns the plain form of what it was."""
    parent = plain.PlainPolicy(copy.deepcopy(policy), photo)
    with torch.no_grad():
        for parameter in policy.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return parent


def log_probs(reference, path):
    """Of each step's actions."""
    return reference.follow(path.words, path.gates)[:2].sum(dim=0)


def divergence(paths, parent):
    return sum(p.prob * (p.prob.log() - log_probs(parent, p).sum().item()) for p in paths)


def check_actor_critic(architecture="value", seed=0, actor="lstm", kl_weight=0.0):
    policy, reference, batch = setting(actor, seed)
    critic = tiny.network(architecture, seed=seed)
    objective = actor_critic.ActorCritic(policy, critic.of(policy), reward, 2, STEPS, kl_weight)
    parent = drifted(policy, batch.features) if kl_weight else reference

    def estimate(path):
        last_level = tiny.progress(step=9, total_steps=10)
        return objective(batch, last_level, forced(path.words), forced(path.gates)).value

    def expected(path):
        steps, log_prob = range(len(path.words)), log_probs(reference, path)
        before = [plain.value(critic, batch.features, path.words[:t], policy) for t in steps]
        drift = log_prob - log_probs(parent, path)
        owed = torch.stack([before[t] + kl_weight * drift[t:].sum() for t in steps]).detach()
        return -((reward_of(path.words) - owed) * log_prob).sum()

    paths = reference.paths(STEPS)
    exact = expected_loss(paths) + (kl_weight and kl_weight * divergence(paths, parent))
    check(paths, exact, estimate, expected, list(policy.parameters()))


def check_s1(seed=0, gate_baseline="running", cost=0.0):
    policy, reference, batch = setting("cascaded", seed)
    weights = {"gate_weight": 1.0, "entropy_weight": 0.0, "look_cost": cost}
    run = tiny.run("cross_entropy", gate_baseline=gate_baseline, **weights)
    words, baseline = tiny.unpadded(batch.tokens[0]), torch.tensor(-2.5, dtype=torch.float64)
    steps = {
        gates: reference.follow(words, gates, reference=STEPS)
        for gates in itertools.product((0, 1), repeat=STEPS)
    }
    earned = {
        gates: own[0] - cost * (torch.tensor(gates) == plain.VISUAL).double()
        for gates, own in steps.items()
    }
    (greedy,) = [gates for gates, own in steps.items() if (own[1].exp() > 0.5).all()]

    def estimate(path):
        progress = tiny.progress(baseline=baseline)
        return cross_entropy.cross_entropy(policy, run, batch, progress, forced(path.gates)).value

    def expected(path):
        own, advantage = earned[path.gates], earned[path.gates].sum() - baseline
        if gate_baseline == "greedy":
            advantage = torch.stack([(own - earned[greedy])[t:].sum() for t in range(STEPS)])
        return -own.sum() - (advantage.detach() * steps[path.gates][1]).sum()

    paths = [plain.Path(words, gates, own[1].sum().exp()) for gates, own in steps.items()]
    objective = -sum(path.prob * earned[path.gates].sum() for path in paths)
    check(paths, objective, estimate, expected, list(policy.parameters()))


def check_self_critical(stage, architecture="cascaded", seed=0, temperature=1.0, cost=0.0):
    """`stage` is s2, or s3_gate or s3_words after the agent that samples."""
    policy, reference, batch = setting(architecture, seed)
    reference.temperature = temperature
    run, greedy = tiny.run(temperature=temperature, look_cost=cost), reference.greedy(STEPS)
    stages = self_critical.SelfCritical(policy, reward, run, STEPS)
    baseline = reward_of(greedy.words) - cost * looks(greedy)
    first, second = policy.agent_parameters()

    def estimate(path):
        words, gates = forced(path.words), forced(path.gates)
        if stage == "s2":
            return stages.together(batch, tiny.progress(), words, gates).value
        if stage == "s3_gate":
            return stages.first_agent(batch, gates).value
        return stages.second_agent(batch, words).value

    def expected(path):
        return -(reward_of(path.words) - cost * looks(path) - baseline) * path.prob.log()

    paths = reference.paths(STEPS, stage == "s3_gate", stage == "s3_words")
    parameters = {"s2": list(policy.parameters()), "s3_gate": first, "s3_words": second}[stage]
    check(paths, expected_loss(paths, cost), estimate, expected, parameters)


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


def check_clipped(architecture="lstm", seed=0, kl_weight=0.3, cost=0.0, temperature=0.7, steps=2):
    """A step's first update, in which every ratio is 1, for the reward less the KL's price."""
    policy, reference, batch = setting(architecture, seed)
    own = {"kl_weight": kl_weight, "look_cost": cost, "temperature": temperature}
    objective = clipped.Clipped(policy, reward, tiny.run("clipped", samples=2, **own), steps)
    parent = drifted(policy, batch.features)
    reference.temperature = parent.temperature = temperature
    singles = reference.paths(steps)
    pairs = [Pair(a, b, a.prob * b.prob) for a, b in itertools.product(singles, repeat=2)]

    def net(path):
        drift = path.prob.log() - log_probs(parent, path).sum()
        return reward_of(path.words) - cost * looks(path) - kl_weight * drift.item()

    def estimate(pair):
        actions = (tiny.padded([path[k] for path in pair[:2]], STEPS) for k in (0, 1))
        return objective(batch, tiny.progress(), *actions).value

    def expected(pair):
        lead = net(pair.first) - net(pair.second)
        return -lead * (pair.first.prob.log() - pair.second.prob.log()) / 2

    exact = expected_loss(singles, cost) + kl_weight * divergence(singles, parent)
    check(pairs, exact, estimate, expected, list(policy.parameters()))
