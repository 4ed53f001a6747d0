"""The Python side of the merge engine: the alphabet, the words, the index of pairs, the loop."""
