# Generated scenes, and networks small enough for a first run. common/plan.yaml has the runs.
data: {name: demo}

corpora:
  ren: {min_count: 5, max_length: 18}
  huang: {min_count: 6, max_length: 18}

features:
  grid:
    kind: grid
    model: timm/resnet18.a1_in1k
    revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf
    source: none
    image_size: 128
    grid: 0
    max_skipped: 0.01

recipes:
  embedding:
    features: grid
    network: {hidden_size: 96, word_size: 32, feature_scale: 0.3}
    epochs: 4
    batch_size: 20
    lr: 0.005
    lr_decay: 0.7
  lstm:
    features: grid
    network: {hidden_size: 96, word_size: 64, feature_scale: 0.3}
    validation: {beam: 3}
    decoder: {beam: &beams [5, 3, 10, 25, 50, 100]}
    epochs: 6
    batch_size: 20
    lr: 0.005
    lr_decay: 0.8
    dropout: 0.1
  value:
    network: {hidden_size: 64, word_size: 32, mlp_sizes: [128, 64], feature_scale: 0.3}
    epochs: 8
    batch_size: 20
    lr: 0.003
    lr_decay: 0.8
    average: 0.98
  actor_critic:
    validation: {beam: 3, policy_weight: 0.4}
    decoder: {beam: *beams}
    epochs: 2
    batch_size: 20
    lr: 0.0002
    critic_lr: 0.001
  cross_entropy:
    features: grid
    network: {hidden_size: 96, word_size: 32, attention_size: 48, feature_scale: 0.3}
    epochs: 6
    batch_size: 20
    lr: 0.005
    lr_decay: 0.8
    dropout: 0.1
  scst: {epochs: 2, batch_size: 20, lr: 0.0001, temperature: 1.0}
  s2: {epochs: 1}
  s3: {period: 0.25}
  transformer:
    features: grid
    network: {hidden_size: 64, word_size: 32, layers: 2, heads: 4, feature_scale: 0.3}
    decoder: {beam: 10, temperature: 0.5, voters: 20}
    epochs: 4
    batch_size: 20
    lr: 0.003
    lr_decay: 0.8
    warmup: 0.3
  embedding_plus: {sharpness: 14}
  value_plus: {network: {mlp_sizes: [96]}, epochs: 4, lr: 0.002}
  actor_critic_plus: {validation: {reward_weight: 10}, kl_weight: 0.02}
  clipped: {validation: {beam: 3}, epochs: 2, batch_size: 20, lr: 0.0002, temperature: 0.6, kl_weight: 0.02}
  sparse_s1: {epochs: 2, lr: 0.002, look_cost: 0.15}
  sparse_s2: {look_cost: 0.02}
  sparse_s3: {look_cost: 0.02}
