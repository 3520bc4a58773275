# Your own photos on a laptop: what differs from demo.yaml. docs/own-data.md is the guide.
only:
  corpora: [huang]
  runs: [updown_xe, updown]
  variants: [updown_xe, updown]

data:
  name: custom

corpora:
  huang: {min_count: 3, max_length: 30}

features:
  grid: {kind: grid, model: timm/resnet50.a1_in1k, revision: 767268603ca0cb0bfe326fa87277f19c419566ef, source: none, image_size: 224, grid: 4, max_skipped: 0.05}

runs:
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

headline: updown
