# COCO 2014 with the Karpathy split, at the papers' sizes and schedules: what differs from
# demo.yaml. docs/methods.md lists the settings that the papers leave open.
data:
  name: coco
  archives:
  - {url: "http://images.cocodataset.org/zips/train2014.zip", md5: 0da8c0bd3d6becc4dcb32757491aca88}
  - {url: "http://images.cocodataset.org/zips/val2014.zip", md5: a3d79f5ed8d289b7a7554ce06a5782b3}
  - {url: "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip", md5: 4fa8c08369d22fe16e41dc124bd1adc2}

corpora:
  ren: {min_count: 5, max_length: 20}
  huang: {min_count: 6, max_length: 20}

features:
  fc7:  # VGG-16, for Ren et al.
    kind: fc7  # pooled, grid, fc7, regions or bottom_up
    source: none  # a local file of weights, in place of torchvision's
    image_size: 224  # photos are resized to a square of this side
    max_skipped: 0.01  # the share of photos that may be unreadable
  regions:  # ResNet-101's cells, for Huang et al.; docs/coco.md has their detector's features
    kind: grid  # or bottom_up, to import Anderson's TSV files from source; or regions, for a detector
    model: timm/resnet101.a1_in1k  # trained on ImageNet, so it has not seen the test photos
    revision: main  # its commit or branch on the Hugging Face hub
    source: none  # a local file of weights, in place of the hub's
    image_size: 384  # photos are resized to a square of this side
    grid: 6  # pool to this many cells a side; 0 keeps the encoder's own
    regions: 36  # the most regions that a detector keeps for a photo
    max_skipped: 0.01  # the share of photos that may be unreadable
  siglip:  # SigLIP 2, for best
    kind: grid  # pooled, grid, fc7, regions or bottom_up
    model: google/siglip2-base-patch16-224  # SigLIP, DINOv2 or any timm model on the Hugging Face hub
    revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2  # its commit or branch there
    source: none  # a local file of weights, in place of the hub's
    image_size: 224  # photos are resized to a square of this side
    grid: 4  # pool to this many cells a side; 0 keeps the encoder's own
    max_skipped: 0.01  # the share of photos that may be unreadable

precision: bfloat16

runs:
  embedding:
    features: fc7
    network: {hidden_size: 1024, word_size: 300, feature_scale: 0}
    epochs: 15
    batch_size: 25
    lr: 0.0002
    lr_decay: 0.8
    decay_every: 3
    margin: 0.2
  sl:
    features: fc7
    network: {hidden_size: 512, word_size: 512, feature_scale: 0}
    validation: {beam: 10}
    decoder: {beam: [10, 5, 25, 50, 100]}
    epochs: 20
    batch_size: 10
    lr: 0.0005
    lr_decay: 0.8
    decay_every: 3
    clip_value: 0.1
    dropout: 0.5
  value:
    features: fc7
    network: {hidden_size: 512, word_size: 512, mlp_sizes: [1024, 512], feature_scale: 0}
    epochs: 10
    batch_size: 25
    lr: 0.0002
    lr_decay: 0.8
    decay_every: 3
    average: 0.0
  ren_full:
    features: fc7
    validation: {beam: 10, policy_weight: 0.4}
    decoder: {beam: [10, 5, 25, 50, 100]}
    epochs: 10
    batch_size: 10
    lr: 0.00005
    clip_value: 0.1
    curriculum_step: 2
  hid_value:
    features: fc7
    network: {mlp_sizes: [1024, 512]}
    epochs: 10
    batch_size: 25
    lr: 0.0002
    lr_decay: 0.8
    decay_every: 3
    average: 0.0
  hid_vn:
    features: fc7
    validation: {beam: 10, policy_weight: 0.4}
    decoder: {beam: [10, 5, 25, 50, 100]}
    epochs: 10
    batch_size: 10
    lr: 0.00005
    clip_value: 0.1
    curriculum_step: 2
  hid_im_value:
    features: fc7
    network: {mlp_sizes: [1024, 512]}
    epochs: 10
    batch_size: 25
    lr: 0.0002
    lr_decay: 0.8
    decay_every: 3
    average: 0.0
  hid_im_vn:
    features: fc7
    validation: {beam: 10, policy_weight: 0.4}
    decoder: {beam: [10, 5, 25, 50, 100]}
    epochs: 10
    batch_size: 10
    lr: 0.00005
    clip_value: 0.1
    curriculum_step: 2
  att2all_xe:
    features: regions
    network: {hidden_size: 1000, word_size: 1000, attention_size: 512, feature_scale: 0}
    epochs: 20
    batch_size: 10
    lr: 0.0005
    lr_decay: 0.8
    decay_every: 3
    clip_value: 0.1
    dropout: 0.5
    sampling_step: 0.05
    sampling_every: 5
  att2all: {features: regions, epochs: 20, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5}
  updown_xe:
    features: regions
    network: {hidden_size: 1000, word_size: 1000, attention_size: 512, feature_scale: 0}
    epochs: 20
    batch_size: 10
    lr: 0.0005
    lr_decay: 0.8
    decay_every: 3
    clip_value: 0.1
    dropout: 0.5
    sampling_step: 0.05
    sampling_every: 5
  updown: {features: regions, epochs: 20, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5}
  soft_ada_xe:
    features: regions
    network: {hidden_size: 1000, word_size: 1000, attention_size: 512, feature_scale: 0}
    epochs: 20
    batch_size: 10
    lr: 0.0005
    lr_decay: 0.8
    decay_every: 3
    clip_value: 0.1
    dropout: 0.5
    sampling_step: 0.05
    sampling_every: 5
  soft_ada: {features: regions, epochs: 20, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5}
  ca_s1:
    features: regions
    network: {hidden_size: 1000, word_size: 1000, attention_size: 512, feature_scale: 0}
    epochs: 20
    batch_size: 10
    lr: 0.0005
    lr_decay: 0.8
    decay_every: 3
    clip_value: 0.1
    dropout: 0.5
    sampling_step: 0.05
    sampling_every: 5
    gate_weight: 1.0
    entropy_weight: 0.02
  ca_s2: {features: regions, epochs: 10, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5}
  ca_s3: {features: regions, epochs: 10, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5, period: 1}
  ca_s2_long: {features: regions, epochs: 10, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5}
  ca_s1_b:
    features: regions
    network: {hidden_size: 1000, word_size: 1000, attention_size: 512, feature_scale: 0}
    epochs: 20
    batch_size: 10
    lr: 0.0005
    lr_decay: 0.8
    decay_every: 3
    clip_value: 0.1
    dropout: 0.5
    sampling_step: 0.05
    sampling_every: 5
    gate_weight: 1.0
    entropy_weight: 0.02
  ca_s2_b: {features: regions, epochs: 10, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5}
  ca_s3_b: {features: regions, epochs: 10, batch_size: 10, lr: 0.00005, clip_value: 0.1, dropout: 0.5, period: 1}
  best:
    features: siglip
    network: {hidden_size: 512, word_size: 512, layers: 3, heads: 8, feature_scale: 0.5}
    decoder: {beam: 100, temperature: 0.5, voters: 200}
    epochs: 10
    batch_size: 50
    lr: 0.0005
    lr_decay: 0.8
    warmup: 0.5
    weight_decay: 0.1
    average: 0.997
    dropout: 0.15
    feature_dropout: 0.2

variants:
  sl: {features: fc7, decoder: {beam: [10, 5, 25, 50, 100]}}
  sl_embed: {features: fc7, decoder: {beam: [10, 5, 25, 50, 100]}}
  sl_rawvn: {features: fc7, decoder: {beam: [10, 5, 25, 50, 100]}}
  hid_vn: {features: fc7, decoder: {beam: [10, 5, 25, 50, 100]}}
  hid_im_vn: {features: fc7, decoder: {beam: [10, 5, 25, 50, 100]}}
  ren_full: {features: fc7, decoder: {beam: [10, 5, 25, 50, 100]}}
  ren_const_value: {features: fc7, decoder: {beam: [10, 5, 25, 50, 100]}}
  att2all: {features: regions}
  updown_xe: {features: regions}
  updown: {features: regions}
  soft_ada: {features: regions}
  ca_s1: {features: regions}
  ca_s2: {features: regions}
  ca_s3: {features: regions}
  ca_s2_long: {features: regions}
  ca_ensemble: {features: regions}
  best: {features: siglip, decoder: {beam: 100, temperature: 0.5, voters: 200}}

eval:
  metrics: [bleu, meteor, rouge_l, cider]
