# The coco_boxes preset with more seeds and metrics. docs/results/coco_boxes has its results.
base: coco_boxes
seeds: [0, 1, 2]
repeated: [updown, ca_s3, ca_s2_long]
precision: bfloat16

runs: {ca_s1_b: null, ca_s2_b: null, ca_s3_b: null}  # the seeds are the ensemble's members

variants:
  sl: {metrics: [spice]}
  ren_full: {metrics: [spice]}
  updown: {metrics: [spice]}
  ca_s3: {metrics: [spice]}
  ca_ensemble: {members: [], join_seeds: true}
  best: {metrics: [spice]}

eval:
  metrics: [bleu, meteor, rouge_l, cider, chair]
