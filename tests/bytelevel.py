"""The spelling of bytes in a byte-level vocabulary, written without evenlex."""

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _VISIBLE]
ALPHABET = tuple(chr(b if b in _VISIBLE else 256 + _OTHERS.index(b)) for b in range(256))
_BYTES = {character: byte for byte, character in enumerate(ALPHABET)}


def printable(text):
    return "".join(ALPHABET[byte] for byte in text.encode())


def to_bytes(token):
    return bytes(map(_BYTES.__getitem__, token))
