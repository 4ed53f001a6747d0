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
  # How text is cut into words. llama.cpp and tiktoken reproduce this split, and `evenlex check`
  # tells which others they do.
  preset: qwen35  # or o200k, gpt2, llama3, metaspace, bert and others
  normalizer: {type: NFC}

trainer:
  type: parity_bpe  # or bpe, wordpiece, wordlevel, unigram
  vocab_size: 1024  # the sample is tiny; a real corpus fills 64000 or more
  eos_token: </s>
  # With the same sentences in every language, training evens out costs further.
  # dev: sample/dev/{language}.txt

# Optional: held-out parallel text, for metrics.json and report.html.
evaluate: sample/test/{language}.txt
