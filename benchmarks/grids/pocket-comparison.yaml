summary: Every method on pocket and real readers, with GUARD's ablations, update costs and roster sizes
benchmark: librispeech
tables:
  - title: All methods
    backbone: pocket
    settings:
      benchmark.metrics: [sim, wer, mos, spk-zrf, identification, impostor-auroc, gate, nearest-forget-sim, fsd]
      judges.features: {plugin: wav2vec2, weights: facebook/wav2vec2-base-960h, file: model.safetensors}
    rows:
      - {label: GUARD, method: guard, seeds: &three [0, 1, 2]}
      - {label: SGU, method: sgu, seeds: *three}
      - {label: TGU, method: tgu, seeds: *three}
      - {label: TruS, method: trus, seeds: *three}
      - {label: Negative gradient, method: negative-gradient}
      - {label: KL, method: kl}
      - {label: Fine-tune, method: finetune}
      - {label: Retrain, method: retrain}
      - {label: Prompt swap, method: prompt-swap}
      - {label: Noise, method: noise}
  - title: GUARD's reward less one term
    backbone: pocket
    rows:
      - {label: GUARD, method: guard}
      - {label: No impostor level, method: guard, settings: {method.aim: lowest}}
      - {label: No quality term, method: guard, settings: {method.quality_weight: 0}}
      - {label: No WER term, method: guard, settings: {method.wer_weight: 0}}
  - title: One more opt-out
    backbone: pocket
    settings: {benchmark.update_cost: true, benchmark.metrics: [sim]}
    rows: &main
      - {label: GUARD, method: guard}
      - {label: SGU, method: sgu}
      - {label: TGU, method: tgu}
      - {label: TruS, method: trus}
  - {title: A roster of 1, backbone: pocket, settings: {benchmark.forget.speakers: 1}, rows: *main}
  - {title: A roster of 10, backbone: pocket, settings: {benchmark.forget.speakers: 10}, rows: *main}
  - {title: A roster of 50, backbone: pocket, rows: *main}
