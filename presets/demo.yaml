# Every setting that changes a result. docs/parameters.md has the details.
# `rlcap preset NAME` switches between demo, flickr8k, coco and custom.
preset: demo  # the one that this file started from; `rlcap preset` with this name keeps your edits

data:  # where photos and captions come from
  name: demo  # demo, flickr8k, coco, or custom for your own
  root: none  # a folder that already holds the dataset; none to download or generate it
  archives: []  # the url and md5 of each zip file to download
  scenes: {train: 2000, val: 200, test: 200, seed: 0}  # how many scenes the demo generates
  captions: none  # custom: the caption file; none for those that lie among the photos
  columns: {image: auto, caption: auto, split: auto}  # custom: a table's columns, by heading or number
  holdout: {val: 0.1, test: 0.1, seed: 0}  # custom: the shares drawn for a split that the captions lack

corpora:  # each paper's training text
  ren:  # Ren et al. leave out Karpathy's restval
    splits: [train]  # the photos to train on
    min_count: 5  # rarer words become UNK
    max_length: 18  # tokens in a caption, EOS included; auto fits the longest
  huang:  # Huang et al. train on it
    splits: [train, restval]  # the photos to train on
    min_count: 6  # rarer words become UNK
    max_length: 18  # tokens in a caption, EOS included; auto fits the longest

features:  # each entry is extracted once, to data/features/<name>.h5
  grid:  # a grid for attention, and its mean for Ren et al.
    kind: grid  # pooled, grid, fc7, regions or bottom_up
    model: timm/resnet18.a1_in1k  # SigLIP, DINOv2 or any timm model on the Hugging Face hub
    revision: 491b427b45c94c7fb0e78b5474cc919aff584bbf  # its commit or branch there
    source: none  # a local file of weights, in place of the hub's
    image_size: 128  # photos are resized to a square of this side
    grid: 0  # pool to this many cells a side; 0 keeps the encoder's own
    max_skipped: 0.01  # the share of photos that may be unreadable

seeds: [0]  # each run is trained once for each of these, which is added to its own seed
precision: float32  # of training's matrix products; bfloat16 is quicker on a GPU. Decoding is always in float32.

runs:  # each entry is trained to models/<name>
  embedding:  # Ren et al.: the visual-semantic embedding
    objective: ranking  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: embedding, hidden_size: 96, word_size: 32, feature_scale: 0.3}  # the network to create
    epochs: 4  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.005  # Adam's learning rate
    lr_decay: 0.7  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    margin: 0.2  # β of Eq. 6
  sl:  # Ren et al.: the supervised policy
    objective: cross_entropy  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: lstm, hidden_size: 96, word_size: 64, feature_scale: 0.3}  # the network to create
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    decoder: {method: beam, beam: [5, 10, 25, 50, 100]}  # the decoder that the model keeps; validation chooses from each list
    epochs: 6  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.005  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.1  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    label_smoothing: 0.0  # the share of each target that is spread over all words
    sampling_step: 0.0  # scheduled sampling rises by this ...
    sampling_every: 5  # ... every so many epochs
  value:  # Ren et al.: the pretrained value network
    objective: value  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: models/sl  # the policy to build on
    critic: none  # the value network to build on
    embedding: models/embedding  # the embedding that gives the reward
    network: {architecture: value, hidden_size: 64, word_size: 32, mlp_sizes: [128, 64], feature_scale: 0.3}  # the network to create
    epochs: 8  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.003  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.98  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 0, bleu: 0, embedding: 1}  # the weight of each term
    samples: 5  # captions sampled for each photo
  ren_full:  # Ren et al.: actor-critic
    objective: actor_critic  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: models/sl  # the policy to build on
    critic: models/value  # the value network to build on
    embedding: models/embedding  # the embedding that gives the reward
    validation: {method: lookahead, beam: 3, policy_weight: 0.4, shortlist: 10}  # the decoder that chooses the checkpoint
    decoder: {method: lookahead, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # the decoder that the model keeps; validation chooses from each list
    epochs: 2  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0002  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 0, bleu: 0, embedding: 1}  # the weight of each term
    curriculum_step: 2  # Δ: more words sampled at each level
  hid_value:  # a value network on the policy's hidden state
    objective: value  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: models/sl  # the policy to build on
    critic: none  # the value network to build on
    embedding: models/embedding  # the embedding that gives the reward
    network: {architecture: hidden_value, mlp_sizes: [128, 64]}  # the network to create
    epochs: 8  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.003  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.98  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 0, bleu: 0, embedding: 1}  # the weight of each term
    samples: 5  # captions sampled for each photo
  hid_vn:  # hid-VN: actor-critic with that
    objective: actor_critic  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: models/sl  # the policy to build on
    critic: models/hid_value  # the value network to build on
    embedding: models/embedding  # the embedding that gives the reward
    validation: {method: lookahead, beam: 3, policy_weight: 0.4, shortlist: 10}  # the decoder that chooses the checkpoint
    decoder: {method: lookahead, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # the decoder that the model keeps; validation chooses from each list
    epochs: 2  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0002  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 0, bleu: 0, embedding: 1}  # the weight of each term
    curriculum_step: 2  # Δ: more words sampled at each level
  hid_im_value:  # a value network on the policy's hidden state and its photo vector
    objective: value  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: models/sl  # the policy to build on
    critic: none  # the value network to build on
    embedding: models/embedding  # the embedding that gives the reward
    network: {architecture: hidden_image_value, mlp_sizes: [128, 64]}  # the network to create
    epochs: 8  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.003  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.98  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 0, bleu: 0, embedding: 1}  # the weight of each term
    samples: 5  # captions sampled for each photo
  hid_im_vn:  # hid-Im-VN: actor-critic with that
    objective: actor_critic  # what is minimised
    features: grid  # an entry of features
    corpus: ren  # an entry of corpora
    parent: models/sl  # the policy to build on
    critic: models/hid_im_value  # the value network to build on
    embedding: models/embedding  # the embedding that gives the reward
    validation: {method: lookahead, beam: 3, policy_weight: 0.4, shortlist: 10}  # the decoder that chooses the checkpoint
    decoder: {method: lookahead, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # the decoder that the model keeps; validation chooses from each list
    epochs: 2  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0002  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 0, bleu: 0, embedding: 1}  # the weight of each term
    curriculum_step: 2  # Δ: more words sampled at each level
  att2all_xe:  # Att2all under cross entropy
    objective: cross_entropy  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: att2all, hidden_size: 96, word_size: 32, attention_size: 48, feature_scale: 0.3}  # the network to create
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 6  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.005  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.1  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    label_smoothing: 0.0  # the share of each target that is spread over all words
    sampling_step: 0.0  # scheduled sampling rises by this ...
    sampling_every: 5  # ... every so many epochs
  att2all:  # Att2all under SCST, for as many epochs as S2 and S3 together
    objective: scst  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/att2all_xe  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 2  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
  updown_xe:  # Up-Down under cross entropy
    objective: cross_entropy  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: updown, hidden_size: 96, word_size: 32, attention_size: 48, feature_scale: 0.3}  # the network to create
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 6  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.005  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.1  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    label_smoothing: 0.0  # the share of each target that is spread over all words
    sampling_step: 0.0  # scheduled sampling rises by this ...
    sampling_every: 5  # ... every so many epochs
  updown:  # Up-Down under SCST, for as many epochs as S2 and S3 together
    objective: scst  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/updown_xe  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 2  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
  soft_ada_xe:  # Soft Ada under cross entropy
    objective: cross_entropy  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: soft_ada, hidden_size: 96, word_size: 32, attention_size: 48, feature_scale: 0.3}  # the network to create
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 6  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.005  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.1  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    label_smoothing: 0.0  # the share of each target that is spread over all words
    sampling_step: 0.0  # scheduled sampling rises by this ...
    sampling_every: 5  # ... every so many epochs
  soft_ada:  # Soft Ada under SCST, for as many epochs as S2 and S3 together
    objective: scst  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/soft_ada_xe  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 2  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
  ca_s1:  # Huang et al.: S1
    objective: cross_entropy  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: cascaded, hidden_size: 96, word_size: 32, attention_size: 48, feature_scale: 0.3}  # the network to create
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 6  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.005  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.1  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    label_smoothing: 0.0  # the share of each target that is spread over all words
    sampling_step: 0.0  # scheduled sampling rises by this ...
    sampling_every: 5  # ... every so many epochs
    gate_weight: 0.05  # λe of Eq. 10
    entropy_weight: 0.02  # λh of Eq. 10
  ca_s2:  # Huang et al.: S2
    objective: scst  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/ca_s1  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 1  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
  ca_s3:  # Huang et al.: S3
    objective: alternating  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/ca_s2  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 1  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
    period: 0.25  # epochs in each turn, A2 first; 0 trains both at once
  ca_s2_long:  # S3's control: more of S2, for as many epochs as S3
    objective: scst  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/ca_s2  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 1  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
  ca_s1_b:  # the ensemble's second member: S1 with another seed
    objective: cross_entropy  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: cascaded, hidden_size: 96, word_size: 32, attention_size: 48, feature_scale: 0.3}  # the network to create
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 6  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.005  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.1  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 100  # for initial weights, batches, dropout and samples
    label_smoothing: 0.0  # the share of each target that is spread over all words
    sampling_step: 0.0  # scheduled sampling rises by this ...
    sampling_every: 5  # ... every so many epochs
    gate_weight: 0.05  # λe of Eq. 10
    entropy_weight: 0.02  # λh of Eq. 10
  ca_s2_b:  # its S2
    objective: scst  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/ca_s1_b  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 1  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 100  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
  ca_s3_b:  # its S3
    objective: alternating  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: models/ca_s2_b  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    epochs: 1  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.0001  # Adam's learning rate
    lr_decay: 1.0  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 100  # for initial weights, batches, dropout and samples
    reward: {cider: 1, bleu: 0, embedding: 0}  # the weight of each term
    baseline: greedy  # or leave_one_out: the mean reward of the photo's other samples
    samples: 5  # captions sampled for each photo
    temperature: 1.0  # of the words that are sampled; lower stays nearer the greedy caption
    period: 0.25  # epochs in each turn, A2 first; 0 trains both at once
  best:  # beyond the papers: a Transformer that captions by consensus
    objective: cross_entropy  # what is minimised
    features: grid  # an entry of features
    corpus: huang  # an entry of corpora
    parent: none  # the policy to build on
    critic: none  # the value network to build on
    embedding: none  # the embedding that gives the reward
    network: {architecture: transformer, hidden_size: 64, word_size: 32, layers: 2, heads: 4, feature_scale: 0.3}  # the network to create
    validation: {method: beam, beam: 3}  # the decoder that chooses the checkpoint
    decoder: {method: consensus, beam: 10, temperature: 0.5, voters: 20}  # the decoder that the model keeps
    epochs: 4  # passes over the training photos
    batch_size: 20  # photos a step, each with all its captions
    lr: 0.003  # Adam's learning rate
    lr_decay: 0.8  # multiplies lr ...
    decay_every: 1  # ... every so many epochs
    warmup: 0.3  # epochs in which lr rises from zero
    weight_decay: 0.0  # AdamW's weight decay
    clip_value: 0.0  # bound on each gradient entry; 0 for none
    average: 0.0  # decay of the running average of the weights; 0 for none
    dropout: 0.0  # on words, projections and outputs
    feature_dropout: 0.0  # on the channels of the features
    seed: 0  # for initial weights, batches, dropout and samples
    label_smoothing: 0.0  # the share of each target that is spread over all words

variants:  # each entry is a row of the results: a run and a decoder
  sl:  # SL
    run: models/sl  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: [5, 10, 25, 50, 100]}  # how captions are searched for; validation chooses from each list
    sweep: true  # also score each listed value on eval.split, for Table 4
  sl_embed:  # SL-Embed
    run: models/sl  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: models/embedding  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: rerank, beam: [5, 10, 25, 50, 100]}  # how captions are searched for; validation chooses from each list
  sl_rawvn:  # SL-RawVN
    run: models/sl  # the policy
    features: grid  # the run's features
    critic: models/value  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: lookahead, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # how captions are searched for; validation chooses from each list
  hid_vn:  # hid-VN
    run: models/hid_vn  # the policy
    features: grid  # the run's features
    critic: models/hid_vn  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: lookahead, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # how captions are searched for; validation chooses from each list
  hid_im_vn:  # hid-Im-VN
    run: models/hid_im_vn  # the policy
    features: grid  # the run's features
    critic: models/hid_im_vn  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: lookahead, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # how captions are searched for; validation chooses from each list
  ren_full:  # the full model of Ren et al.
    run: models/ren_full  # the policy
    features: grid  # the run's features
    critic: models/ren_full  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: lookahead, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # how captions are searched for; validation chooses from each list
    sweep: true  # also score each listed value on eval.split, for Tables 3 and 4
  ren_const_value:  # its control: the value's mean on validation stands for every value
    run: models/ren_full  # the policy
    features: grid  # the run's features
    critic: models/ren_full  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: constant, beam: [5, 10, 25, 50, 100], policy_weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], shortlist: 10}  # how captions are searched for; validation chooses from each list
  att2all:  # Att2all
    run: models/att2all  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  updown_xe:  # Up-Down before SCST
    run: models/updown_xe  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  updown:  # Up-Down
    run: models/updown  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  soft_ada:  # Soft Ada
    run: models/soft_ada  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  ca_s1:  # S1
    run: models/ca_s1  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  ca_s2:  # S1 + S2
    run: models/ca_s2  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  ca_s3:  # S1 + S2 + S3
    run: models/ca_s3  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  ca_s2_long:  # S3's control: S1 + S2 + more of S2
    run: models/ca_s2_long  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  ca_ensemble:  # an ensemble of cascaded agents
    run: models/ca_s3  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [models/ca_s3_b, none, none]  # further policies, for an ensemble
    decoder: {method: beam, beam: 3}  # how captions are searched for
  best:  # beyond the papers
    run: models/best  # the policy
    features: grid  # the run's features
    critic: none  # the value network, for lookahead
    embedding: none  # the embedding, for rerank
    members: [none, none, none]  # further policies, for an ensemble
    decoder: {method: consensus, beam: 10, temperature: 0.5, voters: 20}  # how captions are searched for

eval:  # how variants are scored
  split: test  # val while you choose settings, test for the final table
  metrics: [bleu, rouge_l, cider]  # meteor and spice also exist, and need Java
  spice_jars: none  # the folder of CoreNLP 3.6.0's jars, for spice

headline: ca_s3  # the variant whose metrics go to reports/headline.json

report:  # the tables, the figures and the page
  resamples: 2000  # of the photos, for each bootstrap interval
  photos: 1000  # the most photos in the page's browser
  lookahead: {variant: ren_full, photo: auto, step: auto}  # Figure 1 of Ren et al.: a photo's id, and a word's place from 1
  gate: {variant: ca_s3, photo: auto}  # Figure 2 of Huang et al.: a photo's id
