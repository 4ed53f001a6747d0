# Run it with:  evenlex train evenlex.yaml
# Any key can be changed on the command line:  evenlex train evenlex.yaml trainer.vocab_size=512
# Relative paths start at the working directory.

output: runs/quickstart  # or a URL, such as s3://bucket/runs/v1

# The training text. {language} captures each language's name.
corpus:
  - path: sample/corpus/{language}.txt
  # - path: s3://bucket/data/{language}/*.parquet
  # - {path: mixed/*.jsonl.zst, language_column: lang, text_column: content}
  # - {dataset: HuggingFaceFW/fineweb, subset: sample-10BT, language: eng_Latn, max_bytes: 2GB}

tokenizer:
  preset: o200k  # how text is cut into words; also gpt2, llama3, whitespace, bert and others
  normalizer: {type: NFC}

trainer:
  type: parity_bpe  # or bpe, wordpiece, wordlevel, unigram, which take no dev
  vocab_size: 1024  # the sample is tiny; a real corpus fills 64000 or more
  special_tokens: ["<s>", "</s>"]
  # The same sentences in every language. Training evens out what they cost in tokens.
  dev: sample/dev/{language}.txt

# Held-out parallel text, for metrics.json and report.html.
evaluate: sample/test/{language}.txt
