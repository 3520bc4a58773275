# Runs, variants and feature sets come from params.yaml: adding one needs no edit here.
# Each list of dependencies gives the data, the stage's code, its settings, and the code that all share.
stages:
  download:
    cmd: python stages/download.py
    params: [data]
    deps: ["${data.root}",
           "${data.captions}",
           stages/watched/download.json,
           stages/download.py,
           lib/rlcap/ingest/download, lib/rlcap/ingest/captions, lib/rlcap/ingest/layouts.py,
           lib/rlcap/ingest/manifest.py, lib/rlcap/ingest/__init__.py, lib/rlcap/photos/finding.py,
           lib/rlcap/photos/__init__.py, lib/rlcap/watch.py, lib/rlcap/text/tokenizer.py, lib/rlcap/text/ptb.py,
           lib/rlcap/text/writing.py, lib/rlcap/text/__init__.py,
           lib/rlcap/settings/data.py, lib/rlcap/settings/base.py, lib/rlcap/settings/params.py,
           lib/rlcap/settings/__init__.py,
           lib/rlcap/scratch.py, lib/rlcap/errors.py, lib/rlcap/files.py, lib/rlcap/problems.py,
           lib/rlcap/inputs.py, lib/rlcap/__init__.py, stages/checkout.py]
    outs:
      - data/raw: {persist: true}  # the stage deletes only its own files; see .dvcignore

  prepare:
    cmd: python stages/prepare.py
    params: [corpora, data]
    deps: [data/raw,
           stages/prepare.py, lib/rlcap/ingest/prepare, lib/rlcap/ingest/captions, lib/rlcap/ingest/layouts.py,
           lib/rlcap/ingest/manifest.py, lib/rlcap/ingest/__init__.py, lib/rlcap/photos/finding.py,
           lib/rlcap/photos/images.py, lib/rlcap/photos/formats, lib/rlcap/scratch.py,
           lib/rlcap/photos/listing.py, lib/rlcap/photos/__init__.py, lib/rlcap/text/tokenizer.py,
           lib/rlcap/text/ptb.py, lib/rlcap/text/writing.py,
           lib/rlcap/text/vocabulary.py, lib/rlcap/text/__init__.py, lib/rlcap/data/prepared.py,
           lib/rlcap/data/splits.py, lib/rlcap/data/__init__.py,
           lib/rlcap/settings/data.py, lib/rlcap/settings/base.py, lib/rlcap/settings/params.py,
           lib/rlcap/settings/__init__.py,
           lib/rlcap/errors.py, lib/rlcap/files.py, lib/rlcap/problems.py, lib/rlcap/inputs.py,
           lib/rlcap/__init__.py, stages/checkout.py]
    outs: [data/prepared]

  features:
    foreach: ${features}
    do:
      cmd: python stages/features.py ${key}
      params: ["features.${key}"]
      deps: [data/raw, data/prepared/photos.json, "${item.source}", stages/watched/features.json,
             stages/features.py, lib/rlcap/encoders, lib/rlcap/runtime, lib/rlcap/photos/images.py,
             lib/rlcap/photos/formats, lib/rlcap/models/frozen.py, lib/rlcap/models/products.py,
             lib/rlcap/models/smolvlm.py, lib/rlcap/models/__init__.py,
             lib/rlcap/photos/listing.py, lib/rlcap/photos/instances.py, lib/rlcap/photos/__init__.py,
             lib/rlcap/data/features.py,
             lib/rlcap/data/splits.py, lib/rlcap/data/store.py, lib/rlcap/data/__init__.py,
             lib/rlcap/settings/encoders.py, lib/rlcap/settings/base.py, lib/rlcap/settings/params.py,
             lib/rlcap/settings/__init__.py,
             lib/rlcap/scratch.py, lib/rlcap/errors.py, lib/rlcap/files.py, lib/rlcap/problems.py, lib/rlcap/inputs.py,
             lib/rlcap/__init__.py, stages/checkout.py]
      outs: ["data/features/${key}.h5"]

  train:
    foreach: ${runs}
    do:
      cmd: python stages/train.py ${key}
      params: ["runs.${key}", seeds, precision]
      deps: [data/prepared/captions.json, "data/prepared/corpora/${item.corpus}.json",
             "data/features/${item.features}.h5", "${item.parent}", "${item.critic}", "${item.embedding}",
             stages/train.py, lib/rlcap/training, lib/rlcap/rewards, lib/rlcap/decoding, lib/rlcap/models,
             lib/rlcap/ngrams, lib/rlcap/data, lib/rlcap/runtime, lib/rlcap/text/statistics.py,
             lib/rlcap/text/subwords.py, lib/rlcap/text/tokenizer.py, lib/rlcap/text/ptb.py,
             lib/rlcap/text/siglip.py, lib/rlcap/text/vocabulary.py, lib/rlcap/text/writing.py, lib/rlcap/text/__init__.py,
             lib/rlcap/settings/runs.py, lib/rlcap/settings/networks.py, lib/rlcap/settings/decoders.py,
             lib/rlcap/settings/base.py, lib/rlcap/settings/params.py, lib/rlcap/settings/__init__.py,
             lib/rlcap/scratch.py, lib/rlcap/errors.py, lib/rlcap/files.py, lib/rlcap/problems.py, lib/rlcap/inputs.py,
             lib/rlcap/__init__.py, stages/checkout.py]
      outs: ["models/${key}", "reports/history/${key}.json"]
      metrics:
        - reports/training/${key}.json: {cache: false}
      plots:
        - reports/curves/${key}.csv: {cache: false, x: epoch, y: score}
        - reports/live/${key}/plots: {x: step}

  evaluate:
    foreach: ${variants}
    do:
      cmd: python stages/evaluate.py ${key}
      params: ["variants.${key}", seeds, eval]
      deps: [data/prepared/captions.json, "data/features/${item.features}.h5", "${item.run}", "${item.critic}",
             "${item.embedding}", "${eval.spice_jars}", "${item.members[0]}", "${item.members[1]}",
             "${item.members[2]}", data/raw, data/prepared/photos.json,
             stages/evaluate.py, lib/rlcap/evaluation, lib/rlcap/decoding, lib/rlcap/models, lib/rlcap/ngrams,
             lib/rlcap/data, lib/rlcap/runtime, lib/rlcap/text, lib/rlcap/scoring/corpus.py,
             lib/rlcap/scoring/scorers.py, lib/rlcap/scoring/java.py, lib/rlcap/scoring/jars.py,
             lib/rlcap/scoring/meteor.py, lib/rlcap/scoring/spice, lib/rlcap/scoring/siglip.py,
             lib/rlcap/scoring/cider_r.py,
             lib/rlcap/scoring/__init__.py, lib/rlcap/photos/images.py, lib/rlcap/photos/listing.py,
             lib/rlcap/photos/formats, lib/rlcap/photos/__init__.py,
             lib/rlcap/settings/variants.py, lib/rlcap/settings/networks.py, lib/rlcap/settings/decoders.py,
             lib/rlcap/settings/base.py, lib/rlcap/settings/params.py, lib/rlcap/settings/__init__.py,
             lib/rlcap/scratch.py, lib/rlcap/errors.py, lib/rlcap/files.py, lib/rlcap/problems.py, lib/rlcap/inputs.py,
             lib/rlcap/__init__.py, stages/checkout.py]
      outs: ["reports/captions/${key}.json", "reports/details/${key}.json", "reports/metrics/${key}.json"]
      metrics:  # which DVC compares between experiments, so not those of the test split
        - reports/validation/${key}.json: {cache: false}

  report:
    cmd: python stages/report.py
    params: [runs, variants, headline, report]
    deps: [reports/details, reports/validation, reports/curves, reports/training, data/raw, data/prepared/photos.json,
           data/prepared/captions.json,
           stages/report.py, lib/rlcap/report, lib/rlcap/scoring/corpus.py, lib/rlcap/scoring/__init__.py,
           lib/rlcap/photos/images.py, lib/rlcap/photos/formats, lib/rlcap/photos/listing.py,
           lib/rlcap/photos/instances.py, lib/rlcap/photos/__init__.py,
           lib/rlcap/data/prepared.py, lib/rlcap/data/splits.py, lib/rlcap/data/__init__.py,
           lib/rlcap/text/vocabulary.py, lib/rlcap/text/writing.py, lib/rlcap/text/ptb.py, lib/rlcap/text/__init__.py,
           lib/rlcap/settings/report.py, lib/rlcap/settings/runs.py, lib/rlcap/settings/variants.py,
           lib/rlcap/settings/networks.py, lib/rlcap/settings/decoders.py, lib/rlcap/settings/encoders.py,
           lib/rlcap/settings/base.py, lib/rlcap/settings/params.py, lib/rlcap/settings/__init__.py,
           lib/rlcap/errors.py, lib/rlcap/files.py, lib/rlcap/problems.py, lib/rlcap/inputs.py,
           lib/rlcap/__init__.py, stages/checkout.py]
    outs: [reports/tables, reports/figures, reports/index.html]
    metrics:
      - reports/headline.json: {cache: false}

  cards:
    cmd: python stages/cards.py
    deps: [models, stages/cards.py, lib/rlcap/training/card_edits.py, lib/rlcap/training/__init__.py,
           lib/rlcap/settings/base.py, lib/rlcap/settings/params.py, lib/rlcap/settings/__init__.py,
           lib/rlcap/errors.py, lib/rlcap/files.py, lib/rlcap/inputs.py, lib/rlcap/__init__.py, stages/checkout.py]
