import numpy as np

from lyn_tf.captions.pretrained.prompt import KEYWORDS, RETRIEVED_TOKENS, Prompt
from lyn_tf.captions.word_prior import WordPrior
from lyn_tf.data.text import END, PAD

SPECIALS, WORDS, WIDTH = 4, 30, 12
RNG = np.random.default_rng(0)
TEXTS, IMAGES = RNG.normal(1, size=(WORDS, WIDTH)).astype("f"), RNG.normal(size=(40, WIDTH))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def z_by_hand(images):
    """With zeros for the special tokens."""
    seen, new = (unit(part) @ unit(TEXTS - TEXTS.mean(0)).T for part in (IMAGES, images))
    return np.pad((new - seen.mean(0)) / seen.std(0), [(0, 0), (SPECIALS, 0)])


def adapted():
    prior = WordPrior(SPECIALS + WORDS, WIDTH, 5)
    prior.adapt(TEXTS, IMAGES)
    return prior


def test_a_words_score_is_its_cosine_standardized_over_the_training_images():
    images = np.random.default_rng(1).normal(size=(3, WIDTH))
    np.testing.assert_allclose(adapted().scores(7 * images), z_by_hand(images), atol=1e-4)


def test_the_prompt_has_the_captions_and_words_that_match_best_but_not_the_images_own():
    rng = np.random.default_rng(2)
    words = [(SPECIALS + rng.permutation(WORDS)[: rng.integers(4, 9)]).tolist() for _ in IMAGES]
    prior, prompt = adapted(), Prompt(WIDTH, retrieves=True)
    prompt.adapt(prior, IMAGES, [[*own, END] for own in words])
    rarity = np.log(len(words) / np.bincount(np.concatenate(words)).clip(1))
    found, own_would_show = prompt.tokens(IMAGES, prior.z(IMAGES)).numpy().tolist(), False
    for image, z in enumerate(z_by_hand(IMAGES)):
        order = np.argsort([z[own] @ rarity[own] / np.linalg.norm(rarity[own]) for own in words])
        captions = [word for other in order if other != image for word in (*words[other], END)]
        assert found[image] == [PAD, *captions[-RETRIEVED_TOKENS:], *np.argsort(z)[-KEYWORDS:]]
        own_would_show |= order[-1] == image
    assert own_would_show
