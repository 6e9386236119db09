summary: The settings tried for the rivals on pocket, on a small part of the dev split
benchmark: librispeech
tables:
  - title: Tuning
    backbone: pocket
    settings:
      benchmark: {split: dev, forget: {clips: 1}, retain: {speakers: 20, clips: 1}, galleries: [150]}
      benchmark.metrics: [sim, wer, mos, identification]
      judges: {campplus: null, whisper: {window_seconds: 10}}
      method: {gate: oracle, steps: 150, pool: 250}
    rows:
      - {label: TruS, method: trus, seeds: &dev [100]}
      - label: TGU, strong
        method: tgu
        seeds: *dev
        settings: {method: {learning_rate: 0.001, forget_share: 0.4, retain_weight: 0.5}}
      - label: TGU, gentle
        method: tgu
        seeds: *dev
        settings: &gentle {method: {learning_rate: 0.0005, forget_share: 0.3, retain_weight: 0.7}}
      - label: TGU, gentle and longer
        method: tgu
        seeds: *dev
        settings: {method: {learning_rate: 0.0005, forget_share: 0.3, retain_weight: 0.7, steps: 600, pool: 1000}}
      - {label: SGU, method: sgu, seeds: *dev, settings: *gentle}
