# `dubclf repro` keeps dubclf's own stages up to date, and leaves any that you add alone.
# Every output persists, so a stage that fails leaves the last good result in place.
# Finished fits are kept in .dubclf/fits, so a stage that reruns on the same input trains nothing.
stages:
  prepare_data:
    cmd: python -m src prepare
    deps:
      - ${data.path}
      - data/checked
      - src/dubclf/portable
      - src/dubclf/support
      - src/dubclf/reading
      - src/dubclf/dataset
    params:
      - data
      - cv.folds
      - cv.stratify
    outs:
      - data/processed: {persist: true}
      - data/folds.csv: {persist: true, cache: false}
      - data/folds.json: {persist: true, cache: false}
      - data/inventory.json: {persist: true, cache: false}
      - reports/data: {persist: true}
  cv:
    foreach: ${run}
    do:
      cmd: python -m src stage cv ${item}
      deps:
        - data/processed
        - src/dubclf/portable
        - src/dubclf/support
        - src/dubclf/reading
        - src/dubclf/dataset
        - src/dubclf/analysis
        - src/dubclf/classifiers
        - src/dubclf/fits
      params:
        - models.${item}
        - train
        - cv.stop_fraction
      outs:
        - reports/cv/${item}: {persist: true}
  final:
    foreach: ${run}
    do:
      cmd: python -m src stage final ${item}
      deps:
        - data/processed
        - reports/cv/${item}
        - src/dubclf/portable
        - src/dubclf/support
        - src/dubclf/reading
        - src/dubclf/dataset
        - src/dubclf/analysis
        - src/dubclf/classifiers
        - src/dubclf/fits
      params:
        - models.${item}
        - train
        - cv.stop_fraction
      outs:
        - models/${item}: {persist: true}
        - reports/fits/${item}.json: {persist: true}
  best:
    cmd: python -m src stage best
    deps:
      - data/processed
      - reports/data/lines.parquet
      - reports/data/test.json
      - reports/fits
      - src/dubclf/portable
      - src/dubclf/support
      - src/dubclf/reading
      - src/dubclf/dataset
      - src/dubclf/analysis
      - src/dubclf/classifiers
      - src/dubclf/fits
      - src/dubclf/release
    params:
      - run
      - best
      - models
      - train
      - cv.stop_fraction
    outs:
      - models/best: {persist: true}
      - reports/ranking: {persist: true}
      - reports/history: {persist: true}
  evaluate:
    foreach: ${run}
    do:
      cmd: python -m src stage evaluate ${item}
      deps:
        - data/processed
        - reports/cv/${item}
        - reports/fits/${item}.json
        - src/dubclf/portable
        - src/dubclf/support
        - src/dubclf/reading
        - src/dubclf/dataset
        - src/dubclf/analysis
        - src/dubclf/classifiers
        - src/dubclf/fits
        - src/dubclf/release
        - src/dubclf/report
      params:
        - best
      metrics:
        - reports/final_${item}.json: {persist: true, cache: false}
      plots:
        - reports/history_${item}.png: {persist: true}
        - reports/confusion_${item}.png: {persist: true}
  report:
    vars:
      - report: {}
    cmd: python -m src stage report ${report}
    deps:
      - data/processed
      - reports/data
      - reports/fits
      - reports/ranking
      - reports/history
      - src/dubclf/portable
      - src/dubclf/support
      - src/dubclf/reading
      - src/dubclf/dataset
      - src/dubclf/analysis
      - src/dubclf/classifiers
      - src/dubclf/fits
      - src/dubclf/release
      - src/dubclf/report
    outs:
      - reports/summary.md: {persist: true}
      - reports/summary.html: {persist: true}
      - reports/figures: {persist: true}
      - reports/suspect_labels.csv: {persist: true}
      - reports/suspect_labels.xlsx: {persist: true}
    metrics:
      - reports/final_best.json: {persist: true, cache: false}
