# `flow` lists its own stages in flows/dvc.yaml, and runs those that are stale in Prefect.
stages:
  settings:
    cmd: reid stage settings
    always_changed: true
    deps: [params.yaml]
    outs: [{plan: {cache: true}}]
  crop:
    cmd: reid stage crop
    always_changed: true
    deps: [plan/crop.json]
    outs: [{data/videos.json: {cache: true}}]
  download:
    cmd: reid stage download
    always_changed: true
    deps: [plan/download.json, data/videos.json]
    outs:
      - data/images
      - data/record: {cache: true}
      - data/decisions.jsonl: {persist: true, cache: true}
      - data/identities.parquet: {cache: true}
      - data/dataset.json: {cache: true}
  split:
    cmd: reid stage split
    deps: [plan/split.json, data/images, data/identities.parquet, data/dataset.json]
    outs: [{data/splits.parquet: {cache: true}}]
  flow:
    cmd: reid stage flow
    always_changed: true
    deps: [plan, data/images, data/splits.parquet]
params: [params.yaml]
metrics: [results/headline.json]
plots:
  - results/cmc.csv: {title: CMC, x: rank, y: matched, template: flows/cmc-plot.json}
