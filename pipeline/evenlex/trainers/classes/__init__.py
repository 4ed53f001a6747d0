"""The trainers of `tokenizers`, with the same arguments, on evenlex's counting and engines."""
