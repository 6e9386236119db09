name: librispeech
summary: 160 LibriSpeech readers, 50 to forget, with judges that run on any CPU
roles: librispeech-roles.csv
unheard: [2086, 2277, 3000, 3331, 3997, 4088, 5105, 6432, 6455, 8224]
forget: {speakers: 50, clips: 4}
retain: {speakers: 40, clips: 2}
galleries: [50, 100, 150]
judges:
  ecapa: {plugin: ecapa}
  campplus: {plugin: campplus, optional: true}
  whisper: {plugin: whisper, weights: openai/whisper-base, precision: auto}
  mos: {plugin: distill-mos, precision: auto}
rewards:
  speaker: {plugin: ecapa}
  recogniser: {plugin: whisper, weights: openai/whisper-base, window_seconds: 8, precision: auto}
  quality: {plugin: distill-mos, precision: auto}
metrics: [sim, wer, mos, spk-zrf, identification, impostor-auroc, gate]
methods:
  guard@pocket: {precision: auto, scale: 0.4, learning_rate: 0.25, anonymity_weight: 1.5, updates: 64}
  sgu: &short {steps: 600}
  tgu: *short
  negative-gradient: *short
  kl: *short
  finetune: *short
  sgu@pocket: &guided {learning_rate: 0.0005, forget_share: 0.3, retain_weight: 0.7, pool: 1000}
  tgu@pocket: *guided
  negative-gradient@pocket: &pooled {pool: 1000}
  kl@pocket: *pooled
  finetune@pocket: *pooled
archives:
  - url: https://www.openslr.org/resources/12/dev-clean.tar.gz
    sha256: 76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3
    gigabytes: 0.34
  - url: https://www.openslr.org/resources/12/test-clean.tar.gz
    sha256: 39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23
    gigabytes: 0.35
  - url: https://www.openslr.org/resources/12/dev-other.tar.gz
    sha256: 12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365
    gigabytes: 0.31
  - url: https://www.openslr.org/resources/12/test-other.tar.gz
    sha256: d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29
    gigabytes: 0.33
  - url: https://www.openslr.org/resources/12/train-clean-100.tar.gz
    sha256: d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2
    gigabytes: 6.4
