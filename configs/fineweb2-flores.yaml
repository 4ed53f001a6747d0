# FineWeb-2, with English from FineWeb, balanced on FLORES+.
# FLORES+ is gated: accept its terms on the Hub, then set HF_TOKEN.
# Tested on stand-in data with these data sets' published layout, not on the data sets themselves.
output: runs/fineweb2

corpus:
  - dataset: HuggingFaceFW/fineweb-2
    subset: "{language}"
    split: train
    # To read all of it instead:  exclude: ["*_removed", "und_*"]
    include: [arb_Arab, ben_Beng, cmn_Hani, deu_Latn, fra_Latn, hin_Deva, ind_Latn, jpn_Jpan,
              kor_Hang, rus_Cyrl, spa_Latn, swh_Latn, tam_Taml, tha_Thai, tur_Latn, vie_Latn]
    aliases: {cmn_Hani: cmn_Hans}  # as FLORES+ calls it
    max_bytes: 2GB  # per language
  - dataset: HuggingFaceFW/fineweb
    subset: sample-10BT
    language: eng_Latn
    max_bytes: 2GB

tokenizer:
  preset: qwen35  # llama.cpp and tiktoken reproduce this split
  normalizer: {type: NFC}

trainer:
  type: parity_bpe
  vocab_size: 128000
  eos_token: </s>
  memory: 16GB
  dev: hf://datasets/openlanguagedata/flores_plus/dev/{language}.jsonl  # optional

evaluate: hf://datasets/openlanguagedata/flores_plus/devtest/{language}.jsonl
