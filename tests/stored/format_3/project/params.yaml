best: {guard: true, stack: true}
cv: {folds: 2, stop_fraction: 0.15, stratify: false}
data:
  group: dialog
  labels: [topic, urgency]
  path: data/labels.csv
  text: text
models:
  tfidf: {kind: linear}
run: [tfidf]
runtime: {device: cpu}
train: {seed: 42}
