"""Accuracy of a linear model on the default text encoder, beside one on sparse TF-IDF.

    python benchmarks/text_encoder.py FOLDER

FOLDER is what text_data.py wrote. With --development, a fifth of the training rows is scored in
place of the test rows: use that to change a default.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier

from labelproof.features.tfidf import Tfidf


def accuracy(encode, train, test):
    model = RidgeClassifier().fit(encode(train.text.tolist()), train.label)
    return model.score(encode(test.text.tolist()), test.label)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--development", action="store_true")
    args = parser.parse_args()
    for name in "newsgroups", "reuters", "tweets":
        train = pd.read_csv(args.folder / f"{name}_train.csv", na_filter=False)
        if args.development:
            test = train.iloc[::5]
            train = train.drop(test.index)
        else:
            test = pd.read_csv(args.folder / f"{name}_test.csv", na_filter=False)
        sparse = TfidfVectorizer(sublinear_tf=True).fit(train.text)
        dense = Tfidf.fit(train.text.tolist(), None)
        print(
            f"{name}: sparse {accuracy(sparse.transform, train, test):.3f}, "
            f"dense {accuracy(dense.embed, train, test):.3f}"
        )


if __name__ == "__main__":
    main()
