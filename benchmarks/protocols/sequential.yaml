extends: librispeech
name: sequential
summary: Five LibriSpeech readers opt out one at a time, and the earlier ones are scored again
sequential: true
update_cost: true
forget: {speakers: 5}
retain: {speakers: 10}
metrics: [sim, wer, mos, identification, gate, sequence]
methods:
  sgu: &continued {update: continued}
  tgu: *continued
  negative-gradient: *continued
  kl: *continued
  finetune: *continued
