"""The word-detector pipeline of Fang et al. 2015, one module a stage.

It departs from the description in Margaret Mitchell's 2016 talk in these ways:

- A box's features are the mean of its stored regions, with the whole image's. The talk runs a
  fine-tuned network on 190 crops; here the encoder runs once an image.
- The threshold bounds the precision of the least confident detections, not of all together.
  Otherwise the better a detector is, the more wrong words it may add.
- An n-gram's - weight always counts. That is equivalent, and what is learned serves both cases.
- The language model is fitted to all its captions at once, and so to at most 100,000.
- The talk does not say which words the search tries. Here they are the 40 most probable, the
  unused detections and the end token.
- DMSM reads words, not letter trigrams, since it scores only the model's own vocabulary.
"""
