# The coco preset with every run on imported bottom-up features, so that it needs no photos.
# Give features.regions.source.
base: coco
only: {features: [regions]}

data:
  archives:
  - {url: "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip", md5: 4fa8c08369d22fe16e41dc124bd1adc2}

features:
  regions: {kind: bottom_up}

recipes:
  embedding: {features: regions}
  lstm: {features: regions}
  transformer: {features: regions}
