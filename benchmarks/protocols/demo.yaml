name: demo
summary: A few minutes on a CPU, on synthetic speech from pocket; needs no corpus
synthetic: {backbone: pocket, speakers: 12}
texts: demo-texts.txt
clips: {evaluation: 4, enrolment: 2, attacker: 0, dev: 2, train: 5}
forget: {speakers: 4, clips: 4}
retain: {speakers: 6, clips: 2}
galleries: [10]
judges:
  ecapa: {plugin: ecapa}
  whisper: {plugin: whisper, weights: openai/whisper-base, precision: auto}
  mos: {plugin: distill-mos, precision: auto}
rewards:
  speaker: {plugin: ecapa}
  recogniser: {plugin: whisper, weights: openai/whisper-base, window_seconds: 8, precision: auto}
  quality: {plugin: distill-mos, precision: auto}
metrics: [sim, wer, mos, spk-zrf, identification, impostor-auroc, gate]
methods:
  guard: {updates: 32, learning_rate: 0.25}
  guard@pocket: {precision: auto}
  sgu: &short {steps: 150}
  tgu: *short
  negative-gradient: *short
  kl: *short
  finetune: *short
  sgu@pocket: &guided {learning_rate: 0.0005, forget_share: 0.3, retain_weight: 0.7, pool: 100}
  tgu@pocket: *guided
  negative-gradient@pocket: &pooled {pool: 100}
  kl@pocket: *pooled
  finetune@pocket: *pooled
  retrain: {steps: 300}
