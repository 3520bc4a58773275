# What the presets share: the runs, their recipes' kinds, and the rows of the results. No size, rate
# or schedule is here, so no preset inherits another's tuning. docs/parameters.md has the rules.
preset: null
data:
  name: null
  root: none
  archives: []
  scenes: {train: 2000, val: 200, test: 200, seed: 0}
  captions: none
  format: auto
  columns: {image: auto, caption: auto, split: auto}
  holdout: {val: 0.1, test: 0.1, seed: 0}
  tokenizer: auto
corpora:
  ren: {splits: [train]}
  huang: {splits: [train, restval]}
features: {}
seeds: [0]
repeated: null
precision: float32

recipes:
  embedding: {objective: ranking, corpus: ren, network: {architecture: embedding}, margin: 0.2}
  lstm:
    objective: cross_entropy
    corpus: ren
    network: {architecture: lstm}
    validation: {method: beam}
    decoder: {method: beam}
  value:
    objective: value
    embedding: embedding
    network: {architecture: value}
    reward: {cider: 0, bleu: 0, embedding: 1}
  hidden_value:
    recipe: value
    network: {architecture: hidden_value, hidden_size: null, word_size: null, feature_scale: null}
  actor_critic:
    objective: actor_critic
    embedding: embedding
    validation: {method: lookahead, shortlist: 10}
    decoder:
      method: lookahead
      policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
      shortlist: 10
    reward: {cider: 0, bleu: 0, embedding: 1}
    curriculum_step: 2
  cross_entropy:
    objective: cross_entropy
    corpus: huang
    network: {architecture: updown}
    validation: {method: beam, beam: 3}
  scst:
    objective: scst
    validation: {method: beam, beam: 3}
    reward: {cider: 1, bleu: 0, embedding: 0}
    baseline: greedy
    samples: 5
  s1: {recipe: cross_entropy, network: {architecture: cascaded}, gate_weight: 0.05, entropy_weight: 0.02}
  s2: {recipe: scst}
  # With its parent's seed, the control would draw the parent's samples again, and S3 new ones.
  s3: {recipe: s2, objective: alternating, seed: 200}
  transformer:
    objective: cross_entropy
    corpus: huang
    network: {architecture: transformer}
    validation: {method: beam, beam: 3}
    decoder: {method: consensus}
  # Our changes to the papers' methods.
  embedding_plus: {recipe: embedding, negatives: softmax}
  value_plus:
    recipe: hidden_value
    embedding: embedding_plus
    network: {architecture: product_value}
    states: all
  actor_critic_plus:
    recipe: actor_critic
    embedding: embedding_plus
    validation: {method: advantage}
    decoder:
      method: advantage
      reward_weight: [10, 3, 20, 40]
      word_bonus: &bonuses [0.6, 0, 0.3, 0.9, 1.2]
    curriculum_step: 100  # more than any caption has words, so there is no curriculum
  clipped:
    objective: clipped
    embedding: embedding_plus
    validation: {method: beam}
    decoder: {word_bonus: *bonuses}
    reward: {cider: 0, bleu: 0, embedding: 1}
  sparse_s1: {recipe: s1, gate_baseline: greedy, gate_weight: 1}
  sparse_s2: {recipe: s2}
  sparse_s3: {recipe: s3}

runs:
  embedding: {recipe: embedding}
  sl: {recipe: lstm}
  value: {recipe: value, parent: sl}
  ren_full: {recipe: actor_critic, parent: sl, critic: value, keep: cider}
  hid_value: {recipe: hidden_value, parent: sl}
  hid_vn: {recipe: actor_critic, parent: sl, critic: hid_value, keep: cider}
  hid_im_value: {recipe: hidden_value, parent: sl, network: {architecture: hidden_image_value}}
  hid_im_vn: {recipe: actor_critic, parent: sl, critic: hid_im_value, keep: cider}
  updown_xe: {recipe: cross_entropy}
  updown: {recipe: scst, parent: updown_xe, keep: cider}
  att2all_xe: {recipe: cross_entropy, network: {architecture: att2all}}
  att2all: {recipe: scst, parent: att2all_xe, keep: cider}
  soft_ada_xe: {recipe: cross_entropy, network: {architecture: soft_ada}}
  soft_ada: {recipe: scst, parent: soft_ada_xe, keep: cider}
  ca_s1: {recipe: s1}
  ca_s2: {recipe: s2, parent: ca_s1, keep: cider}
  ca_s3: {recipe: s3, parent: ca_s2, keep: cider}
  ca_s2_long: {recipe: s3, parent: ca_s2, objective: scst, keep: cider}
  ca_s1_b: {recipe: s1, seed: 100}
  ca_s2_b: {recipe: s2, parent: ca_s1_b, seed: 100, keep: cider}
  ca_s3_b: {recipe: s3, parent: ca_s2_b, seed: 300, keep: cider}
  embedding_plus: {recipe: embedding_plus}
  value_plus: {recipe: value_plus, parent: sl}
  ren_plus: {recipe: actor_critic_plus, parent: sl, critic: value_plus, keep: cider}
  sl_clipped: {recipe: clipped, parent: sl, keep: cider}
  ca_sparse_s1: {recipe: sparse_s1, parent: ca_s1}
  ca_sparse_s2: {recipe: sparse_s2, parent: ca_sparse_s1, keep: cider}
  ca_sparse: {recipe: sparse_s3, parent: ca_sparse_s2, keep: cider}
  ca_sparse_long: {recipe: sparse_s3, parent: ca_sparse_s2, objective: scst, keep: cider}
  best: {recipe: transformer}

variants:
  sl: {sweep: true}
  sl_embed: {run: sl, embedding: embedding, decoder: {method: rerank}}
  sl_rawvn: {recipe: actor_critic, run: sl, critic: value}
  hid_vn: {}
  hid_im_vn: {}
  ren_full: {sweep: true}
  ren_const_value: {run: ren_full, decoder: {method: constant}}
  sl_length: {recipe: actor_critic_plus, run: sl, decoder: {method: beam}}
  sl_rescore: {recipe: actor_critic_plus, run: sl, embedding: embedding_plus, decoder: {method: rescore}}
  sl_advantage: {recipe: actor_critic_plus, run: sl, critic: value_plus}
  ren_plus: {}
  sl_clipped: {}
  att2all: {}
  updown_xe: {}
  updown: {}
  soft_ada: {}
  ca_s1: {}
  ca_s2: {}
  ca_s3: {}
  ca_s2_long: {}
  ca_ensemble: {run: ca_s3, members: [ca_s3_b]}
  ca_sparse: {looks: [0, 0.1, 0.2, 0.4, 0.7, 1]}
  ca_sparse_long: {}
  best: {}

eval: {split: test, metrics: [bleu, rouge_l, cider], spice_jars: none}
headline: ca_s3
report:
  resamples: 2000
  photos: 1000
  lookahead: {variant: ren_full, photo: auto, step: auto}
  gate: {variant: ca_s3, photo: auto}
