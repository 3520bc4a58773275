# Your own photos on a laptop. docs/own-data.md is the guide.
only:
  corpora: [huang]
  runs: [best]
  variants: [best]

data: {name: custom}

corpora:
  huang: {min_count: 3, max_length: auto}

features:
  siglip:
    kind: grid
    model: google/siglip2-base-patch16-224
    revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2
    source: none
    image_size: 224
    grid: 4
    max_skipped: 0.05

recipes:  # chosen on Flickr8k's validation photos; scst is for `rlcap add`
  transformer:
    features: siglip
    network: {hidden_size: 256, word_size: 256, layers: 2, heads: 4, feature_scale: 0.5}
    decoder: {beam: 100, temperature: 0.5, voters: 200}
    epochs: 8
    batch_size: 20
    lr: 0.0015
    lr_decay: 0.8
    warmup: 0.5
    weight_decay: 0.1
    average: 0.997
    dropout: 0.15
    feature_dropout: 0.2
  scst: {epochs: 2, batch_size: 20, lr: 0.00005, baseline: leave_one_out, temperature: 0.7}

headline: best
