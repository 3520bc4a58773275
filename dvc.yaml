# Runs, variants and feature sets come from params.yaml: adding one needs no edit here.
# Each list of dependencies gives the data, then the stage's code, then the code that all share.
stages:
  download:
    cmd: python stages/download.py
    params: [data]
    deps: ["${data.root}",
           stages/download.py, lib/rlcap/data,
           stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
           lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/schema.py]
    outs: [data/raw]

  prepare:
    cmd: python stages/prepare.py
    params: [corpora]
    deps: [data/raw,
           stages/prepare.py, lib/rlcap/data, lib/rlcap/metrics,
           stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
           lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/schema.py]
    outs: [data/prepared]

  features:
    foreach: ${features}
    do:
      cmd: python stages/features.py ${key}
      params: ["features.${key}"]
      deps: [data/raw, data/prepared/photos.json, "${item.source}",
             stages/features.py, lib/rlcap/data, lib/rlcap/encoders, lib/rlcap/device.py, lib/rlcap/distributed.py,
             stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
             lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/schema.py]
      outs: ["data/features/${key}.h5"]

  train:
    foreach: ${runs}
    do:
      cmd: python stages/train.py ${key}
      params: ["runs.${key}"]
      deps: [data/prepared/captions.json, "data/prepared/corpora/${item.corpus}.json",
             "data/features/${item.features}.h5", "${item.parent}", "${item.critic}", "${item.embedding}",
             stages/train.py, lib/rlcap/data, lib/rlcap/models, lib/rlcap/decoding,
             lib/rlcap/metrics, lib/rlcap/training, lib/rlcap/device.py, lib/rlcap/distributed.py,
             stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
             lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/schema.py]
      outs: ["models/${key}"]
      metrics:
        - reports/training/${key}.json: {cache: false}
      plots:
        - reports/curves/${key}.csv: {cache: false, x: epoch, y: score}

  evaluate:
    foreach: ${variants}
    do:
      cmd: python stages/evaluate.py ${key}
      params: ["variants.${key}", eval]
      deps: [data/prepared/captions.json, "data/features/${item.features}.h5",
             "${item.run}", "${item.critic}", "${item.embedding}", "${eval.spice_jars}",
             stages/evaluate.py, lib/rlcap/data, lib/rlcap/models, lib/rlcap/decoding,
             lib/rlcap/metrics, lib/rlcap/evaluation.py, lib/rlcap/device.py, lib/rlcap/distributed.py,
             stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
             lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/schema.py]
      outs: ["reports/captions/${key}.json"]
      metrics:
        - reports/metrics/${key}.json: {cache: false}

  figures:
    cmd: python stages/figures.py
    params: [runs]
    deps: [reports/curves, reports/training,
           stages/figures.py, lib/rlcap/report,
           stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
           lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/schema.py]
    outs: [reports/figures/curves.png]

  table:
    cmd: python stages/table.py
    params: [variants, headline]
    deps: [reports/metrics, reports/training,
           stages/table.py, lib/rlcap/report,
           stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
           lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/schema.py]
    outs: [reports/tables/results.md, reports/tables/results.csv]
    metrics:
      - reports/headline.json: {cache: false}
