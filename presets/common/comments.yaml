# The comments of params.yaml, by key. One with a * stands where that key first appears.
preset: the one that this file started from; `rlcap preset NAME` switches, and docs/parameters.md has all keys
data: where photos and captions come from
data.name: demo, flickr8k, coco, coco_boxes, or custom for your own
data.root: a folder that already holds the dataset; none to download or generate it
data.archives: the url and md5 of each zip file to download
data.scenes: how many scenes the demo generates
data.captions: "custom: the caption file; none for those that lie among the photos"
data.format: "custom: the caption file's, such as coco or llava; auto recognises it"
data.columns: "custom: a table's columns, by heading or number"
data.holdout: "custom: the shares drawn for a split that the captions lack"
data.tokenizer: cuts captions into words; ptb, precut, jieba, icu, or auto for the one that fits their script

corpora: each paper's training text
corpora.ren: Ren et al. leave out Karpathy's restval
corpora.huang: Huang et al. train on it
corpora.*.splits: the photos to train on
corpora.*.min_count: rarer words become UNK
corpora.*.max_length: tokens in a caption, EOS included; auto fits the longest

features: each entry is extracted once, to data/features/<name>.h5
features.grid: a grid for attention, and its mean for Ren et al.
features.fc7: VGG-16, for Ren et al.
features.regions: for Huang et al.; docs/coco.md has their detector's features
features.siglip: SigLIP 2, for best
features.tower: the vision half of the pretrained model
features.boxes: each photo's true boxes, from COCO's instances files
features.*.kind: pooled, grid, fc7, regions, tower, bottom_up or boxes
features.*.model: on the Hugging Face hub; SigLIP, DINOv2 or any timm model, or for a tower, a SmolVLM
features.*.revision: its commit or branch there
features.*.source: a local file, in place of the one that is downloaded
features.*.image_size: photos are resized to a square of this side
features.*.grid: pool to this many cells a side; 0 keeps the encoder's own
features.*.regions: the most regions that a photo gets
features.*.bands: red, green and blue, from 1, in photos with more than three bands
features.*.precision: bfloat16 is quicker, on a processor that has it
features.*.max_skipped: the share of photos that may be unreadable

seeds: each run is trained once for each of these, which is added to its own seed
precision: of training's matrix products; bfloat16 is quicker on a GPU

runs: each entry is trained to models/<name>; `rlcap add` adds one
runs.zero_shot: the pretrained model as it is
runs.pretrained: its adapter, under cross entropy
runs.first_scst: then under SCST
runs.pretrained_rl: a second round, from the first one's averaged weights
runs.embedding: "Ren et al.: the visual-semantic embedding"
runs.sl: "Ren et al.: the supervised policy"
runs.value: "Ren et al.: the pretrained value network"
runs.ren_full: "Ren et al.: actor-critic"
runs.hid_value: a value network on the policy's hidden state
runs.hid_vn: hid-VN
runs.hid_im_value: on the policy's photo vector too
runs.hid_im_vn: hid-Im-VN
runs.updown_xe: Up-Down under cross entropy
runs.updown: Up-Down under SCST, for as many epochs as S2 and S3 together
runs.ca_s1: "Huang et al.: stage S1"
runs.ca_s2: "Huang et al.: stage S2"
runs.ca_s3: "Huang et al.: stage S3"
runs.ca_s2_long: "S3's control: more of S2"
runs.ca_s1_b: the ensemble's second member
runs.embedding_plus: "ours: an embedding that learns most from its hardest negatives"
runs.value_plus: "ours: a value network that starts as that embedding"
runs.ren_plus: "ours: actor-critic with both, anchored to sl"
runs.sl_clipped: "ours: the same reward under the clipped objective"
runs.ca_sparse_s1: "ours: more of S1, with a price on each look"
runs.ca_sparse: S3 with that price
runs.ca_sparse_long: "its control: more of S2"
runs.best: "beyond the papers: a Transformer that captions by consensus"
runs.*.objective: what is minimised; it decides which other keys there are
runs.*.features: an entry of features
runs.*.corpus: an entry of corpora
runs.*.parent: the policy to build on, as models/<run>; none to start afresh
runs.*.critic: the value network to start from; none if the run needs none
runs.*.embedding: the embedding that gives the reward; none if the reward has no such term
runs.*.network: the network to create
runs.*.validation: the decoder that chooses the checkpoint
runs.*.decoder: the decoder that the model keeps; validation chooses from each list
runs.*.epochs: passes over the training photos
runs.*.batch_size: photos a step, each with all its captions
runs.*.lr: Adam's learning rate
runs.*.lr_decay: multiplies lr after each epoch, or after every decay_every
runs.*.decay_every: epochs between two decays
runs.*.warmup: epochs in which lr rises from zero
runs.*.weight_decay: AdamW's weight decay
runs.*.clip_value: bound on each gradient entry; 0 for none
runs.*.average: decay of the running average of the weights; 0 for none
runs.*.dropout: on words, projections and outputs
runs.*.feature_dropout: on the channels of the features
runs.*.seed: for initial weights, batches, dropout and samples
runs.*.margin: β of Ren et al., Eq. 6
runs.*.negatives: "all for Eq. 6's hinges, or softmax"
runs.*.sharpness: multiplies the cosines under softmax
runs.*.states: the states of each sample that are learned, one or all
runs.*.label_smoothing: the share of each target that is spread over all words
runs.*.word_dropout: the share of input words that are replaced by UNK
runs.*.sampling_step: scheduled sampling rises by this ...
runs.*.sampling_every: ... every so many epochs
runs.*.gate_weight: λe of Huang et al., Eq. 10
runs.*.entropy_weight: λh of Huang et al., Eq. 10
runs.*.gate_baseline: "running for Eq. 13, or greedy: the same caption under the greedy gate"
runs.*.look_cost: the price of a step that looks at the regions
runs.*.critic_lr: the value network's learning rate
runs.*.kl_weight: the price of a nat of drift from the parent
runs.*.clip: how far a word's chance may move on one batch, as a share
runs.*.updates: from each batch of samples
runs.*.reward: the weight of each term
runs.*.baseline: "or leave_one_out: the mean reward of the photo's other samples"
runs.*.samples: captions sampled for each photo
runs.*.temperature: of the words that are sampled; lower stays nearer the greedy caption
runs.*.curriculum_step: "Δ: more words sampled at each level"
runs.*.period: epochs in each turn, A2 first; 0 trains both at once

variants: "each entry is a row of the results: a run and a decoder"
variants.sl: SL
variants.sl_embed: SL-Embed
variants.sl_rawvn: SL-RawVN
variants.ren_full: the full model of Ren et al.
variants.ren_const_value: "its control: one value for all words"
variants.sl_length: "the control for all of Ren's rows: a bonus for each word"
variants.sl_rescore: "lookahead's control: the reward of finished beams"
variants.sl_advantage: ren_plus before actor-critic
variants.*.run: the policy
variants.*.features: the run's features
variants.*.critic: the value network, for lookahead
variants.*.embedding: the embedding, for rerank and rescore
variants.*.members: further policies, for an ensemble
variants.*.join_seeds: all seeds' policies decode as one ensemble
variants.*.decoder: how captions are searched for; validation chooses from each list
variants.*.sweep: also score each listed value on eval.split, for Tables 3 and 4
variants.*.metrics: further ones, beside those of eval
variants.*.looks: shares of looks at which the gate is compared with blind ones

eval: how variants are scored
eval.split: of the tables and the page; validation is always scored too, for experiments
eval.metrics: also meteor and spice, which need Java, and siglip
eval.spice_jars: a folder of CoreNLP 3.6.0's jars for spice, if not through Maven
headline: the variant whose validation scores go to reports/headline.json
report: the tables, the figures and the page
report.resamples: of the photos, for each bootstrap interval
report.photos: the most photos in the page's browser
report.lookahead: "Figure 1 of Ren et al.: a photo's id, and a word's place from 1"
report.gate: "Figure 2 of Huang et al.: a photo's id"
