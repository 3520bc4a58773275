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
  grid: {kind: grid, model: timm/resnet50.a1_in1k, revision: main, source: none, image_size: 224, grid: 4, max_skipped: 0.01}
