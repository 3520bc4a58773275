# The comments of params.yaml, by key. A * stands for any entry of a section.
preset: the one that this file started from; `rlcap preset NAME` switches, and docs/parameters.md has all keys
data: where photos and captions come from
data.name: demo, flickr8k, coco, coco_boxes, or custom for your own
data.root: a folder that already holds the dataset; none to download or generate it
data.archives: the url and md5 of each zip file to download
data.scenes: how many scenes the demo generates
data.scenes.train: for training
data.scenes.val: for validation
data.scenes.test: for the test split
data.scenes.seed: from which they are drawn
data.captions: "custom: the caption file; none for those that lie among the photos"
data.format: "custom: the caption file's, such as coco or llava; auto recognises it"
data.columns: "custom: a table's columns, by heading or number"
data.columns.image: the photo's name
data.columns.caption: its caption
data.columns.split: its split; none to disregard the file's
data.holdout.val: the share for validation
data.holdout.test: the share for the test split
data.holdout.seed: of the draw
data.holdout: "custom: the shares drawn for a split that the captions lack"
data.tokenizer: cuts captions into words; ptb, precut, jieba, icu, or auto for the one that fits their script

corpora: each paper's training text
corpora.ren: Ren et al. leave out Karpathy's restval
corpora.huang: Huang et al. train on it
"*.splits": the photos to train on
"*.min_count": rarer words become UNK
"*.max_length": tokens in a caption, EOS included; auto fits the longest

features: each entry is extracted once, to data/features/<name>.h5
features.grid: a grid for attention, and its mean for Ren et al.
features.fc7: VGG-16, for Ren et al.
features.regions: for Huang et al.; docs/coco.md has their detector's features
features.siglip: SigLIP 2, for best
features.tower: the vision half of the pretrained model
features.boxes: each photo's true boxes, from COCO's instances files
"*.kind": pooled, grid, fc7, regions, tower, bottom_up or boxes
"*.model": on the Hugging Face hub; SigLIP, DINOv2 or any timm model, or for a tower, a SmolVLM
"*.revision": its commit or branch there
"*.source": a local file, in place of the one that is downloaded
"*.image_size": photos are resized to a square of this side
"*.grid": pool to this many cells a side; 0 keeps the encoder's own
"*.regions": the most regions that a photo gets
"*.bands": red, green and blue, from 1, in photos with more than three bands
"*.precision": bfloat16 is quicker, on a processor that has it
"*.max_skipped": the share of photos that may be unreadable

seeds: each run is trained once for each of these, which is added to its own seed
repeated: only these runs and their inputs get more than one seed
precision: of training's matrix products; bfloat16 is quicker on a GPU

recipes: how runs are trained; a change here reaches every run that derives from the recipe
recipes.pretrained: the pretrained model's adapter, under cross entropy
recipes.embedding: "Ren et al.: the visual-semantic embedding"
recipes.lstm: "Ren et al.: the supervised policy"
recipes.value: "Ren et al.: pretraining the value network"
recipes.hidden_value: a value network on the policy's hidden state, whose sizes it takes
recipes.actor_critic: "Ren et al.: the policy and the value network together"
recipes.cross_entropy: a policy with attention
recipes.scst: self-critical sequence training
recipes.s1: "Huang et al., stage S1: cross entropy, with the gate's loss"
recipes.s2: "Huang et al., stage S2: SCST of both agents at once"
recipes.s3: "Huang et al., stage S3: the agents take turns"
recipes.transformer: "beyond the papers: a Transformer that captions by consensus"
recipes.embedding_plus: "ours: an embedding that learns most from its hardest negatives"
recipes.value_plus: "ours: a value network that starts as that embedding"
recipes.actor_critic_plus: "ours: actor-critic with both, anchored to its parent"
recipes.clipped: "ours: the clipped objective, of PPO"
recipes.sparse_s1: "ours: more of S1, with a price on each look"
recipes.sparse_s2: S2 with such a price
recipes.sparse_s3: S3 with such a price
"*.recipe": the recipe that it inherits all else from
"null": drops the inherited value
"*.objective": what is minimised
"*.network": the network to create
"*.validation": the decoder that chooses the checkpoint
"*.decoder": the decoder that the model keeps, so a change retrains it; validation chooses from each list
"*.epochs": passes over the training photos
"*.batch_size": photos a step, each with all its captions
"*.lr": Adam's learning rate
"*.lr_decay": multiplies lr after each epoch, or after every decay_every
"*.decay_every": epochs between two decays
"*.warmup": epochs in which lr rises from zero
"*.weight_decay": AdamW's weight decay
"*.clip_value": bound on each gradient entry; 0 for none
"*.average": decay of the weights' running average; 0 for none
"*.dropout": on words, projections and outputs
"*.feature_dropout": on the channels of the features
"*.seed": for initial weights, batches, dropout and samples
"*.margin": β of Ren et al., Eq. 6
"*.negatives": "all for Eq. 6's hinges, or softmax"
"*.sharpness": multiplies the cosines under softmax
"*.states": the states of each sample that are learned, one or all
"*.label_smoothing": the share of each target that is spread over all words
"*.word_dropout": the share of input words that are replaced by UNK
"*.sampling_step": the rise of scheduled sampling's chance
"*.sampling_every": epochs between two such rises
"*.gate_weight": λe of Huang et al., Eq. 10
"*.entropy_weight": λh of Huang et al., Eq. 10
"*.gate_baseline": "running for Eq. 13, or greedy: the same caption under the greedy gate"
"*.look_cost": the price of a step that looks at the regions
"*.critic_lr": the value network's learning rate
"*.kl_weight": the price of a nat of drift from the parent
"*.clip": how far a word's chance may move on one batch, as a share
"*.updates": updates from each batch of samples
"*.reward": the weight of each term, which is a file in lib/rlcap/rewards
"*.baseline": what a sample must beat; greedy, or leave_one_out for the photo's other samples
"*.samples": captions sampled for each photo
"*.temperature": of the sampled words; lower stays nearer the greedy caption
"*.curriculum_step": "Δ: more words sampled at each level"
"*.period": epochs in each turn, A2 first; 0 trains both at once

"*.network.architecture": docs/parameters.md lists them
"*.network.hidden_size": the width of its layers
"*.network.word_size": the width of a word vector
"*.network.attention_size": the width of the attention's and the gate's hidden layers
"*.network.layers": Transformer blocks
"*.network.heads": attention heads
"*.network.tied_words": reads words with the output layer's vectors
"*.network.mlp_sizes": the value network's hidden layers
"*.network.feature_scale": standardises the features, and multiplies them by this
"*.network.prompt": what the model is asked
"*.network.rank": of LoRA
"*.decoder.method": how captions are searched for
"*.decoder.beam": the beam's width, or the number of samples
"*.decoder.length_penalty": divides a caption's score by its length to this power
"*.decoder.word_bonus": added to a caption's score for each word
"*.decoder.policy_weight": λ of Ren et al., Eq. 10
"*.decoder.shortlist": how many of the likeliest words the critic values
"*.decoder.reward_weight": of the value, beside the log-probability
"*.decoder.temperature": of the samples
"*.decoder.voters": further samples that judge the candidates
"*.reward.cider": CIDEr-D
"*.reward.bleu": BLEU-4
"*.reward.embedding": the cosine of Ren et al., Eq. 7

runs: |-
  each entry is trained to models/<name>; `rlcap add` adds one
  Keys on a run's line override its recipe. Each line names the run's inputs, with none for an unused one:
  the policy to build on (parent), the value network to start from (critic), and the embedding that gives the reward.
  A run keeps the epoch with the best reward on validation, unless `keep` names a metric, as the papers' rows do.
runs.zero_shot: the pretrained model as it is
runs.pretrained_rl: a second round
runs.hid_vn: hid-VN
runs.hid_im_vn: hid-Im-VN
runs.ca_s2_long: "S3's control: more of S2"
runs.ca_s1_b: the ensemble's second member
runs.ca_sparse_long: its control

variants: |-
  each entry is a row of the results: a run and a decoder
  The decoder comes from the run, or from `recipe` if given. Keys in `decoder` override it, and retrain nothing.
  Further members make an ensemble. `sweep` scores every listed value, for Ren's Tables 3 and 4. `looks` compares the gate with blind ones.
variants.sl_embed: SL-Embed
variants.sl_rawvn: SL-RawVN
variants.ren_full: the full model of Ren et al.
variants.ren_const_value: its control
variants.sl_length: "a control: a bonus for each word"
variants.sl_rescore: lookahead's control

eval: how variants are scored
eval.split: of the tables and the page; validation is always scored too, for experiments
eval.metrics: any of the files in lib/rlcap/metrics; meteor and spice need Java
eval.spice_jars: a folder of CoreNLP 3.6.0's jars for spice, if not through Maven
headline: the variant whose validation scores go to reports/headline.json
report: the tables, the figures and the page
report.resamples: of the photos, for each bootstrap interval
report.photos: the most photos in the page's browser
report.lookahead: Figure 1 of Ren et al.
report.lookahead.variant: one that looks ahead
report.lookahead.photo: a photo's id
report.lookahead.step: a word's place, from 1
report.gate: Figure 2 of Huang et al.
report.gate.variant: one with a gate
report.gate.photo: a photo's id
