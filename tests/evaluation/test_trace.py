import torch

from rlcap.decoding.search import Search
from rlcap.evaluation.trace import trace
from rlcap.settings.decoders import LookaheadDecoder
from rlcap.text.vocabulary import BOS
from support import plain, tiny

STEPS, WORDS = 4, 4


@torch.no_grad()
def test_a_trace_holds_what_the_equations_give_along_the_caption():
    policy, critic = tiny.network("cascaded", WORDS, 3), tiny.network("value", WORDS)
    photos, actions = tiny.features((3, 1, 2, 3)), set()
    search = Search(LookaheadDecoder(beam=3, policy_weight=0.5, shortlist=3), STEPS, policy, critic)
    tokens = search(photos)
    seen = trace(search, photos, tokens)
    for row, words in enumerate(map(tiny.unpadded, tokens)):
        photo = tiny.one_photo(photos, row)
        reference = plain.PlainPolicy(policy, photo)
        state = reference.start()
        for t, word in enumerate(words):
            branches = reference.branches(state, words[t - 1] if t else BOS)
            action = int(branches[1][0] > branches[0][0])
            chance, hidden, state = branches[action]
            probs, attention = reference.word_probs(hidden), reference.attention(state[0])
            likeliest = sorted(probs, key=probs.get, reverse=True)[:3]
            values = [plain.value(critic, photo, (*words[:t], each)) for each in likeliest]
            actions.add(action)

            assert seen.gate_action[row, t] == action
            assert seen.candidates[row, t].tolist() == likeliest
            tiny.assert_equal(seen.gate_log_prob[row, t].exp(), chance)
            tiny.assert_equal(seen.log_prob[row, t].exp(), probs[word])
            tiny.assert_equal(seen.attention[row, t, : len(attention)], attention * (action == 0))
            tiny.assert_equal(seen.candidate_log_prob[row, t].exp(), [probs[w] for w in likeliest])
            tiny.assert_equal(seen.candidate_value[row, t], values)
    assert actions == {0, 1}


def test_a_long_shortlist_is_cut_but_keeps_the_word_chosen():
    policy, critic, photos = tiny.network("lstm", 60), tiny.network("value", 60), tiny.features()
    search = Search(
        LookaheadDecoder(beam=1, policy_weight=0.0, shortlist=1000), STEPS, policy, critic
    )
    probs = plain.PlainPolicy(policy, photos).paths(1)
    ranked = [path.words[0] for path in sorted(probs, key=lambda path: -path.prob.item())]
    seen = trace(search, photos, torch.tensor([ranked[-1:]]))
    assert seen.candidates[0, 0].tolist() == ranked[:19] + ranked[-1:]
