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
  siglip:  # SigLIP 2, for best
    kind: grid  # pooled, grid, fc7, regions or bottom_up
    model: google/siglip2-base-patch16-224  # SigLIP, DINOv2 or any timm model on the Hugging Face hub
    revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2  # its commit or branch there
    source: none  # a local file of weights, in place of the hub's
    image_size: 224  # photos are resized to a square of this side
    grid: 4  # pool to this many cells a side; 0 keeps the encoder's own
    max_skipped: 0.01  # the share of photos that may be unreadable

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
    epochs: 9
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  att2all: {epochs: 5, lr: 0.0001, average: 0.995, temperature: 0.4}
  updown_xe:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 9
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  updown: {epochs: 5, lr: 0.0001, average: 0.995, temperature: 0.4}
  soft_ada_xe:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 9
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  soft_ada: {epochs: 5, lr: 0.0001, average: 0.995, temperature: 0.4}
  ca_s1:
    network: {hidden_size: 256, word_size: 256, attention_size: 128, feature_scale: 0.1}
    epochs: 9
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
    epochs: 9
    lr: 0.004
    lr_decay: 0.82
    weight_decay: 0.1
    average: 0.997
    dropout: 0.3
    feature_dropout: 0.3
  ca_s2_b: {epochs: 3, lr: 0.0001, average: 0.995, temperature: 0.4}
  ca_s3_b: {epochs: 2, lr: 0.0001, average: 0.995, temperature: 0.4, period: 0.5}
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
  updown_value:  # a value network that learns the CIDEr-D of Up-Down
    objective: value  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/updown  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: value, hidden_size: 192, word_size: 128, mlp_sizes: [256, 128], feature_scale: 0.3}  # the network to create
    epochs: 4  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.002  # Adam's learning rate
    lr_decay: 0.7  # multiplies lr after each epoch
    average: 0.99  # decay of the running average of the weights; 0 for none
    feature_dropout: 0.3  # on the channels of the features
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    temperature: 0.4  # of the words that are sampled, as in the policy's own training
  ca_value:  # a value network that learns the CIDEr-D of the cascaded agents
    objective: value  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/ca_s3  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: value, hidden_size: 192, word_size: 128, mlp_sizes: [256, 128], feature_scale: 0.3}  # the network to create
    epochs: 4  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.002  # Adam's learning rate
    lr_decay: 0.7  # multiplies lr after each epoch
    average: 0.99  # decay of the running average of the weights; 0 for none
    feature_dropout: 0.3  # on the channels of the features
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    temperature: 0.4  # of the words that are sampled, as in the policy's own training

variants:
  best: {features: siglip, decoder: {beam: 100, temperature: 0.5, voters: 200}}
  updown_lookahead:  # Up-Down, looking ahead with a CIDEr critic
    run: models/updown  # the policy
    features: grid  # the run's features
    critic: models/updown_value  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: lookahead, beam: 3, policy_weight: [0.1, 0.2, 0.4, 0.6, 0.8, 1], shortlist: 10}  # how captions are searched for; validation chooses from each list
  ca_lookahead:  # the cascaded agents, looking ahead with a CIDEr critic
    run: models/ca_s3  # the policy
    features: grid  # the run's features
    critic: models/ca_value  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: lookahead, beam: 3, policy_weight: [0.1, 0.2, 0.4, 0.6, 0.8, 1], shortlist: 10}  # how captions are searched for; validation chooses from each list

eval:
  metrics: [bleu, meteor, rouge_l, cider]
