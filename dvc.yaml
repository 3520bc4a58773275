# Runs, variants and feature sets come from params.yaml: adding one needs no edit here.
# Each list of dependencies gives the data, then the stage's code, then the code that all share.
stages:
  download:
    cmd: python stages/download.py
    params: [data]
    deps: ["${data.root}", "${data.captions}", stages/watched/download.json,
           stages/download.py, lib/rlcap/data, lib/rlcap/private.py, lib/rlcap/scratch.py, lib/rlcap/watch.py,
           stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
           lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/rules.py, lib/rlcap/schema.py]
    outs:
      - data/raw: {persist: true}  # the stage deletes only its own files; see .dvcignore

  prepare:
    cmd: python stages/prepare.py
    params: [corpora]
    deps: [data/raw,
           stages/prepare.py, lib/rlcap/data, lib/rlcap/metrics, lib/rlcap/scratch.py,
           stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
           lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/rules.py, lib/rlcap/schema.py]
    outs: [data/prepared]

  features:
    foreach: ${features}
    do:
      cmd: python stages/features.py ${key}
      params: ["features.${key}"]
      deps: [data/raw, data/prepared/photos.json, "${item.source}", stages/watched/features.json,
             stages/features.py, lib/rlcap/data, lib/rlcap/encoders, lib/rlcap/device.py, lib/rlcap/distributed.py,
             lib/rlcap/precision.py, lib/rlcap/private.py, lib/rlcap/provenance.py, lib/rlcap/scratch.py, lib/rlcap/watch.py,
             stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
             lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/rules.py, lib/rlcap/schema.py]
      outs: ["data/features/${key}.h5"]

  train:
    foreach: ${runs}
    do:
      cmd: python stages/train.py ${key}
      params: ["runs.${key}", seeds, precision]
      deps: [data/prepared/captions.json, "data/prepared/corpora/${item.corpus}.json",
             "data/features/${item.features}.h5", "${item.parent}", "${item.critic}", "${item.embedding}",
             stages/train.py, lib/rlcap/data, lib/rlcap/models, lib/rlcap/decoding,
             lib/rlcap/metrics, lib/rlcap/training, lib/rlcap/device.py, lib/rlcap/distributed.py,
             lib/rlcap/precision.py, lib/rlcap/provenance.py, lib/rlcap/scratch.py,
             stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
             lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/rules.py, lib/rlcap/schema.py]
      outs: ["models/${key}"]
      metrics:
        - reports/training/${key}.json: {cache: false}
      plots:
        - reports/curves/${key}.csv: {cache: false, x: epoch, y: score}

  evaluate:
    foreach: ${variants}
    do:
      cmd: python stages/evaluate.py ${key}
      params: ["variants.${key}", seeds, eval]
      deps: [data/prepared/captions.json, "data/features/${item.features}.h5",
             "${item.run}", "${item.critic}", "${item.embedding}", "${eval.spice_jars}",
             "${item.members[0]}", "${item.members[1]}", "${item.members[2]}",
             stages/evaluate.py, lib/rlcap/data, lib/rlcap/models, lib/rlcap/decoding,
             lib/rlcap/metrics, lib/rlcap/evaluation, lib/rlcap/device.py, lib/rlcap/distributed.py,
             lib/rlcap/precision.py, lib/rlcap/private.py, lib/rlcap/provenance.py, lib/rlcap/scratch.py,
             stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
             lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/rules.py, lib/rlcap/schema.py]
      outs: ["reports/captions/${key}.json", "reports/details/${key}.json"]
      metrics:
        - reports/metrics/${key}.json: {cache: false}

  report:
    cmd: python stages/report.py
    params: [runs, variants, headline, report]
    deps: [reports/details, reports/metrics, reports/curves, reports/training,
           data/raw, data/prepared/photos.json, data/prepared/captions.json,
           stages/report.py, lib/rlcap/report, lib/rlcap/data, lib/rlcap/metrics,
           stages/checkout.py, lib/rlcap/__init__.py, lib/rlcap/config.py, lib/rlcap/errors.py,
           lib/rlcap/files.py, lib/rlcap/java.py, lib/rlcap/params.py, lib/rlcap/rules.py, lib/rlcap/schema.py]
    outs: [reports/tables, reports/figures, reports/index.html]
    metrics:
      - reports/headline.json: {cache: false}
