name: librispeech
summary: 160 LibriSpeech readers, 50 to forget, with judges that run on any CPU
needs: It takes LibriSpeech's dev-clean, dev-other, test-clean, test-other and train-clean-100, from openslr.org/12.
roles: librispeech-roles.csv
unheard: [2086, 2277, 3000, 3331, 3997, 4088, 5105, 6432, 6455, 8224]
forget: {speakers: 50, clips: 4}
retain: {speakers: 40, clips: 2}
galleries: [50, 100, 150]
judges:
  ecapa: {plugin: ecapa}
  campplus: {plugin: campplus, optional: true}
  whisper: {plugin: whisper, weights: openai/whisper-base}
  mos: {plugin: distill-mos}
rewards:
  speaker: {plugin: ecapa}
  recogniser: {plugin: whisper, weights: openai/whisper-base, window_seconds: 8}
  quality: {plugin: distill-mos}
metrics: [sim, wer, mos, spk-zrf, identification, impostor-auroc, gate]
