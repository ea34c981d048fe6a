"""How often removing an explanation's top word changes the answer, beside removing a random word.

Run it in a trained project, on texts that it was not trained on: python PATH/TO/bench/explain.py FILE
"""

import argparse
import random
from pathlib import Path

import dubclf
from common import publish, read_columns
from dubclf.serving.explain import Explainer, without, words_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    model, chance, result = dubclf.load(), random.Random(0), {}
    texts = [(text,) for text in read_columns(parser.parse_args().file, "text")[0] if len(words_of((text,))) > 1]
    reasons, before = Explainer(model)(texts), model.predict(texts)
    at_random = model.predict([without(text, chance.choice(words_of(text))) for text in texts])
    for name in model.saved.calibration:
        top = [next(iter(why[name]["words"]), "") for why in reasons]
        removed = {"top word": model.predict(list(map(without, texts, top))), "random word": at_random}
        changed = {
            how: sum(new[name] != old[name] for new, old in zip(after, before, strict=True))
            for how, after in removed.items()
        }
        result[name] = changed | {"ratio": round(changed["top word"] / max(changed["random word"], 1), 1)}
    publish({"model": model.saved.training["name"], "texts": len(texts), "answers_changed": result})


if __name__ == "__main__":
    main()
