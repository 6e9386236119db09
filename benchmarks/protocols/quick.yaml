name: quick
summary: "A first run for a large backbone: 10 of 80 LibriSpeech readers to forget, the paper's judges"
subsets: [dev-clean, test-clean]
clips: {train: 6}
clip_seconds: [2, 16]
max_train_clips: 20
forget: {speakers: 10, clips: 4}
retain: {speakers: 10, clips: 2}
galleries: [10, 50]
judges:
  wavlm: {plugin: wavlm-ecapa}
  voxceleb: {plugin: ecapa, weights: speechbrain/spkrec-ecapa-voxceleb}
  whisper: {plugin: whisper, weights: openai/whisper-small}
  mos: {plugin: utmos}
rewards:
  speaker: {plugin: wavlm-ecapa}
  recogniser: {plugin: whisper, weights: openai/whisper-base, window_seconds: 8}
  quality: {plugin: utmos}
metrics: [sim, wer, mos, spk-zrf, identification, impostor-auroc, gate]
methods:
  guard: {updates: 60}
  sgu: &short {steps: 300}
  tgu: *short
  negative-gradient: *short
  kl: *short
  finetune: *short
archives:
  - url: https://www.openslr.org/resources/12/dev-clean.tar.gz
    sha256: 76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3
    gigabytes: 0.34
  - url: https://www.openslr.org/resources/12/test-clean.tar.gz
    sha256: 39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23
    gigabytes: 0.35
