# Your own photos on a laptop: what differs from demo.yaml. docs/own-data.md is the guide.
only:
  corpora: [huang]
  runs: [best]
  variants: [best]

data:
  name: custom

corpora:
  huang: {min_count: 3, max_length: auto}

features:
  siglip:  # SigLIP 2, for best
    kind: grid  # pooled, grid, fc7, regions or bottom_up
    model: google/siglip2-base-patch16-224  # SigLIP, DINOv2 or any timm model on the Hugging Face hub
    revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2  # its commit or branch there
    source: none  # a local file of weights, in place of the hub's
    image_size: 224  # photos are resized to a square of this side
    grid: 4  # pool to this many cells a side; 0 keeps the encoder's own
    max_skipped: 0.05  # the share of photos that may be unreadable

runs:
  best:
    features: siglip
    network: {hidden_size: 256, word_size: 256, layers: 2, heads: 4, feature_scale: 0.5}
    decoder: {beam: 100, temperature: 0.5, voters: 200}
    epochs: 8
    lr: 0.0015
    lr_decay: 0.8
    warmup: 0.5
    weight_decay: 0.1
    average: 0.997
    dropout: 0.15
    feature_dropout: 0.2

variants:
  best: {features: siglip, decoder: {beam: 100, temperature: 0.5, voters: 200}}

headline: best
