# Flickr8k on a laptop. common/plan.yaml has the runs.
data:
  name: flickr8k
  archives:
  - {url: "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_Dataset.zip", md5: f18a1e2920de5bd84dae7cf08ec78978}
  - {url: "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_text.zip", md5: bf6c1abcb8e4a833b7f922104de18627}

corpora:
  ren: {min_count: 5, max_length: 20}
  huang: {min_count: 5, max_length: 20}

features:
  grid:
    kind: grid
    model: timm/resnet50.a1_in1k
    revision: 767268603ca0cb0bfe326fa87277f19c419566ef
    source: none
    image_size: 224
    grid: 4
    max_skipped: 0.01
  siglip:
    kind: grid
    model: google/siglip2-base-patch16-224
    revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2
    source: none
    image_size: 224
    grid: 4
    max_skipped: 0.01

recipes:
  embedding:
    features: grid
    network: {hidden_size: 256, word_size: 128, feature_scale: 0.3}
    epochs: 9
    batch_size: 40
    lr: 0.004
    lr_decay: 0.8
    average: 0.99
    dropout: 0.1
    feature_dropout: 0.3
  lstm:
    features: grid
    network: {hidden_size: 256, word_size: 256, feature_scale: 0.1}
    validation: {beam: 3}
    decoder: {beam: &beams [10, 3, 5, 25, 50, 100]}
    epochs: 8
    batch_size: 20
    lr: 0.004
    lr_decay: 0.8
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  value:
    network: {hidden_size: 192, word_size: 128, mlp_sizes: [256, 128], feature_scale: 0.3}
    epochs: 4
    batch_size: 20
    lr: 0.002
    lr_decay: 0.7
    average: 0.99
  actor_critic:
    validation: {beam: 3, policy_weight: 0.6}
    decoder: {beam: *beams}
    epochs: 5
    batch_size: 20
    lr: 0.00001
    critic_lr: 0.0003
    average: 0.99
  cross_entropy:
    features: grid
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 9
    batch_size: 20
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  scst: {epochs: 5, batch_size: 20, lr: 0.0001, average: 0.995, temperature: 0.4}
  s2: {epochs: 3}
  s3: {epochs: 2, period: 0.5}
  transformer:
    features: siglip
    network: {hidden_size: 256, word_size: 256, layers: 2, heads: 4, feature_scale: 0.5, tied_words: true}
    validation: {length_penalty: 0.7}
    decoder: {beam: 100, temperature: 0.5, voters: 200}
    epochs: 12
    batch_size: 20
    lr: 0.002
    lr_decay: 0.85
    warmup: 0.5
    weight_decay: 0.4
    average: 0.997
    dropout: 0.1
    word_dropout: 0.05
    feature_dropout: 0.2
  embedding_plus:
    sharpness: 14
    epochs: 14
    batch_size: 100
    lr: 0.006
    lr_decay: 0.85
    average: 0.98
    dropout: 0.2
  value_plus: {network: {mlp_sizes: [256]}, epochs: 3, lr: 0.0005}
  actor_critic_plus:
    validation: {reward_weight: 5, word_bonus: 0.6}
    lr: 0.0007
    lr_decay: 0.8
    kl_weight: 0.04
  clipped:
    validation: {beam: 3, word_bonus: 0.6}
    epochs: 5
    batch_size: 20
    lr: 0.0002
    average: 0.99
    temperature: 0.6
    kl_weight: 0.02
  sparse_s1: {epochs: 2, lr: 0.001, look_cost: 0.15}
  sparse_s2: {look_cost: 0.02}
  sparse_s3: {look_cost: 0.02}

eval:
  metrics: [bleu, meteor, rouge_l, cider]
