# COCO's captions without its photos, on a laptop: the models see each photo's true boxes.
# common/plan.yaml has the runs, and docs/methods.md the reasons for these settings.
data:
  name: coco_boxes
  scenes: null
  archives:
  - {url: "http://images.cocodataset.org/annotations/annotations_trainval2014.zip", md5: 0a379cfc70b0e71301e0f377548639bd}
  - {url: "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip", md5: 4fa8c08369d22fe16e41dc124bd1adc2}

corpora:
  ren: {splits: [restval], min_count: 5, max_length: 20}
  huang: {splits: [restval], min_count: 6, max_length: 20}

features:
  boxes: {kind: boxes, source: none, regions: 36, max_skipped: 0.01}

recipes:
  embedding:
    features: boxes
    network: {hidden_size: 256, word_size: 128, feature_scale: 0.2}
    epochs: 3
    batch_size: 50
    lr: 0.003
    lr_decay: 0.5
    average: 0.99
  lstm:
    features: boxes
    network: {hidden_size: 256, word_size: 256, feature_scale: 0.2}
    validation: {beam: 3}
    decoder: {beam: &beams [10, 3, 5, 25]}
    epochs: 3
    batch_size: 50
    lr: 0.004
    lr_decay: 0.5
    weight_decay: 0.1
    average: 0.99
    dropout: 0.1
  value:
    network: {hidden_size: 192, word_size: 128, mlp_sizes: [256, 128], feature_scale: 0.2}
    epochs: 18
    batch_size: 50
    lr: 0.003
    lr_decay: 0.8
    average: 0.99
  actor_critic:
    validation: {beam: 3, policy_weight: 0.7}
    decoder: {beam: *beams}
    epochs: 4
    batch_size: 50
    lr: 0.00003
    critic_lr: 0.0002
    average: 0.99
  cross_entropy:
    features: boxes
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.2}
    epochs: 2
    batch_size: 50
    lr: 0.003
    lr_decay: 0.5
    weight_decay: 0.1
    average: 0.99
    dropout: 0.1
  scst: {epochs: 4, batch_size: 50, lr: 0.0004, average: 0.99, baseline: leave_one_out, temperature: 1.0}
  s2: {epochs: 2}
  s3: {period: 0.5}  # so that each epoch, of which one is kept, has both turns
  transformer:
    features: boxes
    network: {hidden_size: 256, word_size: 256, layers: 2, heads: 4, feature_scale: 0.5}
    decoder: {beam: 100, temperature: 0.5, voters: 200}
    epochs: 4
    batch_size: 50
    lr: 0.002
    lr_decay: 0.6
    warmup: 0.2
    weight_decay: 0.1
    average: 0.99
    dropout: 0.1
  embedding_plus: {sharpness: 14, batch_size: 100, lr: 0.005}
  value_plus: {network: {mlp_sizes: [256]}, epochs: 2, lr: 0.0005}
  actor_critic_plus: {validation: {reward_weight: 5, word_bonus: 0.3}, lr: 0.0002, kl_weight: 0.04}
  clipped:
    validation: {beam: 3, word_bonus: 0.3}
    epochs: 4
    batch_size: 50
    lr: 0.0002
    average: 0.99
    temperature: 0.6
    kl_weight: 0.02
  sparse_s1: {epochs: 1, lr: 0.001, look_cost: 0.15}
  sparse_s2: {look_cost: 0.02}
  sparse_s3: {look_cost: 0.02}

eval:
  metrics: [bleu, rouge_l, cider]
