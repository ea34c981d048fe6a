run: [tfidf, frozen, tiny2, base]  # the models that the pipeline trains

data:
  path: data/labels.csv
  text: text  # a column, or [first, second] for text pairs
  labels: [topic, urgency]  # one head each, on one shared encoder
  group: dialog  # rows of one group never span folds; null: no groups
  rewordings: true  # a text and its rewordings stay in one fold too
  multi_label: {}  # column: separator
  flags: {}  # emotions: [anger, joy] makes one multi-label column of 0/1 columns
  empty_is_none: []  # multi-label columns in which an empty cell means "none of these"

cv: {folds: 5, stratify: false, stop_fraction: 0.1}

best: {stack: true, guard: true, baseline: false, blend: false}  # what goes into models/best

report: {language: en}  # en or ru

# Shared by all models. An entry of `models` may override any of these.
train: {seed: 42, tidy: true, max_len: 128, weight_decay: 0.01, warmup: 0.1, clip: 1.0, patience: 3}

models:
  tfidf: {kind: linear}
  frozen: {kind: frozen, checkpoint: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2}
  berta: {kind: frozen, checkpoint: sergeyzh/BERTA, prefix: "categorize: "}
  frida: {kind: frozen, checkpoint: ai-forever/FRIDA, prefix: "categorize: ", first_token: true}
  tiny2: {checkpoint: cointegrated/rubert-tiny2, lr: 1.0e-4, batch: 64, epochs: 20}
  base: {checkpoint: ai-forever/ruBert-base, lr: 3.0e-5, batch: 32, epochs: 10}
  # ruBert-base's own tokenizer folds case, й and ё. This one keeps them.
  base_cased: {checkpoint: ai-forever/ruBert-base, lr: 3.0e-5, batch: 32, epochs: 10, lowercase: false, strip_accents: false}
  mini:
    checkpoint: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    layers: 3
    # The short recipe. These keys work in any entry.
    pooling: mean
    head_init: probe
    lr: 2.0e-4
    head_lr: 1.0e-3
    batch: 32
    epochs: 2
    patience: null
  # All twelve layers of it. On a CPU, this is the likeliest to add to `frozen`.
  minilm:
    checkpoint: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooling: mean
    head_init: probe
    lr: 6.0e-5
    head_lr: 1.0e-3
    batch: 32
    epochs: 3
    patience: null
  # The two ruBERT models with the short recipe. min_steps gives a small file more epochs.
  tiny2_fast:
    checkpoint: cointegrated/rubert-tiny2
    pooling: mean
    head_init: probe
    lr: 2.0e-4
    head_lr: 1.0e-3
    batch: 32
    epochs: 2
    min_steps: 200
    patience: null
  base_fast:
    checkpoint: ai-forever/ruBert-base
    pooling: mean
    head_init: probe
    lr: 5.0e-5
    head_lr: 1.0e-3
    batch: 32
    epochs: 2
    min_steps: 200
    patience: null

# Where and how work runs; no stage depends on it. CUDA graphs are used only once your card has passed their trial.
runtime: {device: auto, engine: local, graphs: true}
