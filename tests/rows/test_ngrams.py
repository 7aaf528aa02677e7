"""Hashed character n-grams, against sets of substrings."""

import numpy as np

from labelproof.rows.ngrams import char_ngrams


def test_texts_share_as_many_hashes_as_4_grams():
    texts = ["", "a", "abab" * 3, "baba", "猫と犬と猫と犬", "🐈abab", "abcdefg", "gfedcba"] * 40
    padded = [f"^^{text}$$" for text in texts]
    sets = [{text[at : at + 4] for at in range(len(text) - 3)} for text in padded]
    rows = char_ngrams(np.array(texts, object)).astype(int)
    assert (rows @ rows.T).toarray().tolist() == [[len(a & b) for b in sets] for a in sets]
