# Flickr8k on a laptop: what differs from demo.yaml.
data:
  name: flickr8k
  archives:
  - {url: "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_Dataset.zip", md5: f18a1e2920de5bd84dae7cf08ec78978}
  - {url: "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/Flickr8k_text.zip", md5: bf6c1abcb8e4a833b7f922104de18627}

corpora:
  ren: {max_length: 20}
  huang: {min_count: 5, max_length: 20}

features:
  grid: {kind: grid, model: timm/resnet50.a1_in1k, revision: 767268603ca0cb0bfe326fa87277f19c419566ef, source: none, image_size: 224, grid: 4, max_skipped: 0.01}

runs:
  embedding:
    network: {hidden_size: 256, word_size: 128, feature_scale: 0.3}
    epochs: 9
    batch_size: 40
    lr: 0.004
    lr_decay: 0.8
    average: 0.99
    dropout: 0.1
    feature_dropout: 0.3
  sl:
    network: {hidden_size: 256, word_size: 256, feature_scale: 0.1}
    epochs: 8
    lr: 0.004
    lr_decay: 0.8
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  value:
    network: {hidden_size: 192, word_size: 128, mlp_sizes: [256, 128], feature_scale: 0.3}
    epochs: 4
    lr: 0.002
    lr_decay: 0.7
    average: 0.99
  ren_full: {validation: {policy_weight: 0.6}, epochs: 2, lr: 0.00001, average: 0.99}
  hid_value:
    network: {mlp_sizes: [256, 128]}
    epochs: 4
    lr: 0.002
    lr_decay: 0.7
    average: 0.99
  hid_vn: {validation: {policy_weight: 0.6}, epochs: 2, lr: 0.00001, average: 0.99}
  hid_im_value:
    network: {mlp_sizes: [256, 128]}
    epochs: 4
    lr: 0.002
    lr_decay: 0.7
    average: 0.99
  hid_im_vn: {validation: {policy_weight: 0.6}, epochs: 2, lr: 0.00001, average: 0.99}
  att2all_xe:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 15
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  att2all: {epochs: 5, lr: 0.0001, average: 0.995, temperature: 0.4}
  updown_xe:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 15
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  updown: {epochs: 5, lr: 0.0001, average: 0.995, temperature: 0.4}
  soft_ada_xe:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 15
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  soft_ada: {epochs: 5, lr: 0.0001, average: 0.995, temperature: 0.4}
  ca_s1:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 15
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  ca_s2: {epochs: 3, lr: 0.0001, average: 0.995, temperature: 0.4}
  ca_s3: {epochs: 2, lr: 0.0001, average: 0.995, temperature: 0.4, period: 0.5}
  ca_s2_long: {epochs: 2, lr: 0.0001, average: 0.995, temperature: 0.4}
  ca_s1_b:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 15
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  ca_s2_b: {epochs: 3, lr: 0.0001, average: 0.995, temperature: 0.4}
  ca_s3_b: {epochs: 2, lr: 0.0001, average: 0.995, temperature: 0.4, period: 0.5}
