# The study behind docs/results/flickr8k: the flickr8k preset with three seeds and more metrics.
base: flickr8k
seeds: [0, 1, 2]

runs: {ca_s1_b: null, ca_s2_b: null, ca_s3_b: null}  # the seeds are the ensemble's members

variants:
  sl: {metrics: [spice]}
  ren_full: {metrics: [spice]}
  updown: {metrics: [spice]}
  ca_s3: {metrics: [spice]}
  ca_ensemble: {members: [], join_seeds: true}
  best: {metrics: [spice], join_seeds: true, decoder: {voters: 500}}

eval:
  metrics: [bleu, meteor, rouge_l, cider, siglip]
