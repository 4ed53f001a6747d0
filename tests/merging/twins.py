"""What the merge engine is compared with: BPE on one screen, and the `tokenizers` trainers."""

import json
from collections import Counter
from itertools import pairwise

import pyarrow as pa
from tokenizers import Tokenizer, models, pre_tokenizers


def table(words):
    """A word table from a `{word: count}` dict, or from text."""
    counts = Counter(words.split()) if isinstance(words, str) else words
    columns = [pa.array(list(counts), pa.large_string()), pa.array(counts.values(), pa.int64())]
    return pa.table(columns, ["word", "count"])


def tables(*languages):
    return {f"l{i}": table(words) for i, words in enumerate(languages)}


def pairs(model):
    return list(zip(model.merges.left, model.merges.right, strict=True))


def documents(counts):
    return [" ".join([word] * count) for word, count in counts.items()]


def reference_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def tokens_and_merges(tokenizer):
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [tuple(m) for m in model["merges"]]


def spelled(counts, prefix="", suffix=""):
    def symbols(word):
        last = len(word) - 1
        return [prefix * (i > 0) + c + suffix * (i == last) for i, c in enumerate(word)]

    return [(symbols(word), count) for word, count in counts.items()]


def count_pairs(words):
    counts = Counter()
    for symbols, count in words:
        for pair in pairwise(symbols):
            counts[pair] += count
    return counts


def apply_merge(words, pair, token):
    for symbols, _ in words:
        i = 0
        while i < len(symbols) - 1:
            if (symbols[i], symbols[i + 1]) == pair:
                symbols[i : i + 2] = [token]
            i += 1


def slow_bpe(counts, tokens, vocab_size, prefix="", suffix=""):
    """Recounts every pair before every merge. Returns the tokens and `{pair: count}`."""
    words, tokens, merges = spelled(counts, prefix, suffix), list(tokens), {}
    while len(tokens) < vocab_size and (found := count_pairs(words)):
        pair = min(found, key=lambda pair: (-found[pair], *map(tokens.index, pair)))
        token = pair[0] + pair[1].removeprefix(prefix)
        merges.setdefault(pair, found[pair])
        tokens += [token] * (token not in tokens)
        apply_merge(words, pair, token)
    return tokens, merges


def slow_window(corpus, dev, num_merges, size, alpha):
    """The window variant. Returns `(pair, language's index)` per merge."""
    corpus, dev = [spelled(c) for c in corpus], [spelled(d) for d in dev]
    live, picks, merges = list(range(len(corpus))), [], []
    while live and len(merges) < num_merges:
        ranked = sorted(live, key=lambda i: -sum(len(symbols) * n for symbols, n in dev[i]))
        allowed = [i for i in ranked if picks[-size:].count(i) / size <= alpha / len(corpus)]
        picks.append((allowed or ranked)[0])
        if found := count_pairs(corpus[picks[-1]]):
            pair = max(found, key=lambda pair: (found[pair], pair))
            merges.append((pair, picks[-1]))
            for words in corpus + dev:
                apply_merge(words, pair, "".join(pair))
        else:
            live.remove(picks[-1])
    return merges
