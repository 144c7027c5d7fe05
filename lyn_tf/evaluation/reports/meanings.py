"""What each column of a comparison means, for a reader who does not know the metrics."""

MEANINGS = {
    "seeds": "How many times the system was trained, each time with other random numbers.",
    # Of captions.
    "bleu_1": "The share of the caption's words that are also in a reference. From 0 to 1.",
    **{
        f"bleu_{order}": f"How much of the caption's wording, in runs of up to {order} words, is "
        "also in a reference. From 0 to 1."
        for order in (2, 3, 4)
    },
    "meteor": "How well the caption's words line up with a reference's, allowing for synonyms and "
    "other forms of a word. From 0 to 1.",
    "rouge_l": "How many words the caption shares with a reference in the same order. From 0 to 1.",
    "cider": "How closely the caption's wording matches the references, with more credit for "
    "words that set the picture apart. It is 0 with no word in common, and at most 10.",
    "spice": "How many of the objects, properties and relations agree between the caption and the "
    "references. From 0 to 1.",
    **{
        f"oracle_{key}": f"The {key} of whichever caption in the list scores highest: how well "
        "someone would do who picked from the list."
        for key in ("cider", "meteor", "spice")
    },
    "unsupported_words": "The share of the caption's content words that no reference has, which "
    "hints at invented things.",
    "image_match": "How well the caption fits the picture, as judged by another model. It needs no "
    "references.",
    "fluency": "How natural the caption reads to a language model. Closer to 0 is more natural.",
    "recall_at_100": "How many of a picture's own references are among the 100 that the model "
    "picks for it from those of many pictures.",
    "pmi_recall_at_100": "How many of a picture's own references the model ranks in its top 100, "
    "once captions that would suit any picture are marked down.",
    "nll": "How surprised the model is by the references, per word or tag.",
    "kl": "How far the model's probabilities lie from the true ones. It is 0 for a perfect model.",
    # Of tags.
    "precision_at_1": "How often the first suggested tag is true. From 0 to 1.",
    **{
        f"precision_at_{depth}": f"The share of the first {depth} suggested tags that are true. A "
        f"picture with fewer than {depth} true tags cannot reach 1."
        for depth in (5, 10)
    },
    "map": "Mean average precision: when all pictures are sorted by the score of one tag, how well "
    "those that truly have it come first, averaged over tags. It is 1 if they always do. A rare "
    "tag counts as much as a common one.",
    "tag_precision": "When a tag is among a picture's first five, how often it is true.",
    "tag_recall": "When a tag is true of a picture, how often it is among the first five.",
    "tag_f1": "tag_precision and tag_recall in one figure, which is high only if both are.",
    "tags_recalled": "How many different tags were suggested correctly at least once.",
    # Of language and variety.
    "unique": "Different captions as a share of all. It is low if many pictures get the same one.",
    "seen_in_training": "The share of captions that are word for word in the training set.",
    "repeats_a_phrase": "The share of captions that repeat themselves, as in “a bed and a bed”.",
    "length": "The mean number of words in a caption.",
    "vocabulary": "How many different words the captions use in all.",
    "list_length": "The mean number of captions that the system offers for a picture.",
    "distinct_4grams": "How many different runs of four words all the lists hold.",
    "distinct_1": "Different words as a share of a list's words. Higher is more varied.",
    "distinct_2": "Different pairs of words, for each word of a list. Higher is more varied.",
    "mbleu_4": "How much a list's captions repeat each other's wording. Lower is more varied.",
    "self_cider": "0 if a list's captions are all the same, and 1 if they share nothing.",
}
